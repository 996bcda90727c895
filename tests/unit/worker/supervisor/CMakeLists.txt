weft_test(supervisor weft_worker)
