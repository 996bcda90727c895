weft_test(checkpoint weft_scheduler)
