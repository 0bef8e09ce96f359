/*
 * The thread that tends a gate while the program is elsewhere: it charges a kernel as it runs and
 * hands the turn on when the work is done. It ends once the card has been idle for a while.
 */
#pragma once

#include "gate.h"

/* Call these with the gate's lock. The first is false if no thread can be had. */
bool watcher_start(struct gate *gate);
void watcher_wake(struct gate *gate);

/* Call this without it. The driver is about to shut down, so the watcher must not call it again. */
void watcher_dismiss(struct gate *gate);
