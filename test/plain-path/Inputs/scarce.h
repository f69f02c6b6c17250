void *scarce(__SIZE_TYPE__ bytes);
