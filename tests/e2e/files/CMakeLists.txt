weft_test(files weft_e2e weft_python)
