// The least cost of each stock in each period, over all orders.
// sizes: stock=4000
// fixed: periods=50 most=200
// ranges: price=0..100 holding=0..50 cost=0..1000

void inventory(int stock, int periods, int most, const int price[restrict most], const int holding[restrict stock + most],
               int cost[restrict periods][stock + most], int order[restrict periods][stock]) {
#pragma scop
  for (int t = periods - 2; t >= 0; t--)
    for (int s = 0; s < stock; s++) {
      cost[t][s] = 1000000000;
      for (int q = 0; q < most; q++)
        if (price[q] + holding[s + q] + cost[t + 1][s + q] < cost[t][s]) {
          cost[t][s] = price[q] + holding[s + q] + cost[t + 1][s + q];
          order[t][s] = q;
        }
    }
#pragma endscop
}
