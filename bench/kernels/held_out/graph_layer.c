// A graph convolution on a dense adjacency matrix, normalized by degree.
// sizes: nodes=1500
// fixed: inputs=96 outputs=64
// ranges: edge=0..1

void graph_layer(int nodes, int inputs, int outputs, const float edge[restrict nodes][nodes],
                 const float x[restrict nodes][inputs], const float w[restrict inputs][outputs], float degree[restrict nodes],
                 float mixed[restrict nodes][inputs], float y[restrict nodes][outputs]) {
#pragma scop
  for (int i = 0; i < nodes; i++) {
    degree[i] = 0.0f;
    for (int j = 0; j < nodes; j++)
      degree[i] += edge[i][j];
    for (int f = 0; f < inputs; f++) {
      mixed[i][f] = 0.0f;
      for (int j = 0; j < nodes; j++)
        mixed[i][f] += edge[i][j] * x[j][f];
    }
    for (int o = 0; o < outputs; o++) {
      y[i][o] = 0.0f;
      for (int f = 0; f < inputs; f++)
        y[i][o] += mixed[i][f] * w[f][o];
      y[i][o] = y[i][o] > 0.0f ? y[i][o] / degree[i] : 0.0f;
    }
  }
#pragma endscop
}
