weft_test(sim weft_scheduler weft_worker)
# The scenarios spend most of their time in these files, so they are optimised, unlike other test code.
set_source_files_properties(script.cpp process.cpp worker.cpp client.cpp cluster.cpp PROPERTIES COMPILE_OPTIONS -O1)
