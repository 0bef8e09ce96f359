target_sources(kubexpu PRIVATE
  board.c budget.c gate.c kernels.c launch.c meter.c neighbours.c pace.c spots.c turns.c
  watcher.c)
