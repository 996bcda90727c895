weft_test(threads weft_e2e_main)
