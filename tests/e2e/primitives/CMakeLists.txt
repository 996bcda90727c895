weft_test(primitives weft_by_hand)
