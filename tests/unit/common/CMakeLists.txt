weft_test(common weft_common)
