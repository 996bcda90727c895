weft_test(array_kernels weft_array hwy::hwy)
