// Machine learning: the assignment step of k-means, which finds the centre nearest to each point.
// sizes: n=40000
// fixed: centres=128 d=40

void kmeans_assign(int n, int centres, int d, const double point[restrict n][d],
                   const double centre[restrict centres][d], double nearest[restrict n],
                   int label[restrict n]) {
  double distance, difference;
#pragma scop
  for (int i = 0; i < n; i++) {
    nearest[i] = 1e300;
    for (int c = 0; c < centres; c++) {
      distance = 0.0;
      for (int k = 0; k < d; k++) {
        difference = point[i][k] - centre[c][k];
        distance += difference * difference;
      }
      label[i] = distance < nearest[i] ? c : label[i];
      nearest[i] = distance < nearest[i] ? distance : nearest[i];
    }
  }
#pragma endscop
}
