/* The type of the data. */
#define DATA real(kind=BYTES)
