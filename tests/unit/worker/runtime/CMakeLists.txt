weft_test(worker_runtime weft_worker)
