void textbook_heat(long steps, long n, double **arrays);
void textbook_eliminate(long steps, long n, double **arrays);
void textbook_multiply(long steps, long n, double **arrays);
void textbook_adi(long steps, long n, double **arrays);
