weft_test(transfer weft_worker)
