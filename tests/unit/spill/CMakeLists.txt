weft_test(spill weft_spill)
