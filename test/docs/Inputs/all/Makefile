product: main.o prog.o
	$(CC) $^ -o $@

check: product
	./product
