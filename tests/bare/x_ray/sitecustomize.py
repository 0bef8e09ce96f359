"""On SIGUSR1, a Python with this on its path writes each string that it holds to $X_RAY."""

import gc
import json
import os
import signal
from pathlib import Path


def strings():
    gc.unfreeze()
    gc.collect()
    seen, unseen = set(), gc.get_objects()
    while unseen:
        holder = unseen.pop()
        if id(holder) not in seen:
            seen.add(id(holder))
            if isinstance(holder, str):
                yield holder
            # The collector passes over a dict's keys where all are strings.
            unseen += [*gc.get_referents(holder), *(holder if type(holder) is dict else ())]


def write(*_):
    (draft := Path(os.environ["X_RAY"] + ".draft")).write_text(json.dumps(list(strings())))
    draft.rename(os.environ["X_RAY"])


signal.signal(signal.SIGUSR1, write)
