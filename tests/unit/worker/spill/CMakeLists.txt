weft_test(spill weft_worker)
