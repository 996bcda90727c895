weft_test(preview weft_client)
