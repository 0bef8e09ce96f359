add_executable(pause pause.c)
install(TARGETS pause DESTINATION workload)
