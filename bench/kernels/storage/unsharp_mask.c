// An image pipeline with local temporaries: a separable blur, and the image pushed away from it.
// sizes: height=2160 width=3840
// fixed: amount=1.5
// ranges: image=0..1

void unsharp_mask(int height, int width, float amount, const float image[restrict height][width],
                  float out[restrict height][width]) {
  float across[height][width], blurred[height][width];
#pragma scop
  for (int y = 0; y < height; y++)
    for (int x = 2; x < width - 2; x++)
      across[y][x] = image[y][x - 2] + 4.0f * image[y][x - 1] + 6.0f * image[y][x] + 4.0f * image[y][x + 1] +
                     image[y][x + 2];
  for (int y = 2; y < height - 2; y++)
    for (int x = 2; x < width - 2; x++)
      blurred[y][x] = across[y - 2][x] + 4.0f * across[y - 1][x] + 6.0f * across[y][x] + 4.0f * across[y + 1][x] +
                      across[y + 2][x];
  for (int y = 2; y < height - 2; y++)
    for (int x = 2; x < width - 2; x++)
      out[y][x] = image[y][x] + amount * (image[y][x] - blurred[y][x] * 0.00390625f);
#pragma endscop
}
