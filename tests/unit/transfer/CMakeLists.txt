weft_test(transfer weft_client)
