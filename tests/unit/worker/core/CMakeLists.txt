weft_test(worker_core weft_worker)
