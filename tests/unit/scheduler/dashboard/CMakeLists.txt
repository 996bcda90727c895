weft_test(dashboard weft_dashboard)
