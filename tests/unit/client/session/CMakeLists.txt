weft_test(session weft_client)
