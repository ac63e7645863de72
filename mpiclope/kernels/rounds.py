"""Takes a block of dealt rows through its windows, and each window through its rounds.

A round is `accept`, `check` and one exchange of letters. The first round of a window has nothing to accept,
and the last is the one in which no rank posts a note. Kernels cannot grow their arrays, so `settle` keeps its
place in a record, returns when something is full, and goes on from there when it is called again.
"""

from typing import Any

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.by_rows import Guesses, accept, check
from mpiclope.kernels.letters import (
    EFFORT,
    HEAD_BYTES,
    N_BYTES,
    N_NEW,
    N_NOTES,
    Courier,
    Mail,
    exchange,
    read_heads,
    seconds_now,
)
from mpiclope.kernels.steps import SPENT, warming
from mpiclope.kernels.visit import Block
from mpiclope.kernels.window_pace import after_proposals, after_replay, after_window

CHECK, EXCHANGE, ACCEPT, DONE, FAILED = range(5)
DISTURBED_BY_A_NOTE = 2  # the old and the new target, or one of them and the row's home

ROUND = np.dtype(
    [
        ("stage", np.int64),  # what comes next
        ("number", np.int64),  # of this round in its window, from 0
        ("first", np.int64),  # the round takes the block's rows first:last
        ("last", np.int64),
        ("next_row", np.int64),  # how far its check has come
        ("offset", np.int64),  # in the inbox, rank p's letter of this round is at offset + p * stride
        ("stride", np.int64),
        ("bytes_a_row", np.float64),  # in the longest letter of the last first round
        ("least_letter", np.int64),  # in bytes
        ("n_notes", np.int64),  # to be accepted
        ("n_new", np.int64),  # the clusters that they start
        ("n_cells", np.int64),  # the most items that accepting them can add to clusters
        ("room", np.int64),  # the items for which the clusters have room
        ("n_exchanges", np.int64),
        ("scoring", np.float64),  # seconds in first rounds' checks
        ("waiting", np.float64),  # seconds in exchanges
    ],
    align=True,
)


@lean_kernel
def settle(
    store: Any,
    indexes: Any,
    n_indexes: int,
    block: Block,
    guesses: Guesses,
    found: np.ndarray,
    free: np.ndarray,
    inbox: Mail,
    outbox: Mail,
    courier: Courier,
    now: Any,
    pace: Any,
) -> int:
    """Collective. Returns DONE, FAILED, or the stage that lacks room."""
    while now.first < len(guesses.wanted):
        if now.stage == ACCEPT:
            most_disturbed = len(indexes[n_indexes - 1].members.slots)
            if (
                free[0] < now.n_new
                or now.room < now.n_cells
                or most_disturbed < DISTURBED_BY_A_NOTE * now.n_notes
            ):
                return ACCEPT
            letters = now.offset, now.stride
            now.first = accept(
                store, indexes, n_indexes, block, guesses, inbox, letters, free, now.last, now.number > 0
            )
            now.room -= now.n_cells
            # Earlier letters stay, since any round may make their moves again, and needs their rows' cells.
            offset = now.offset + guesses.n_ranks * now.stride
            _begin_round(now, outbox, now.number + 1, offset, now.least_letter)
        if now.stage == CHECK:
            began, effort, replay = seconds_now(courier), indexes[0].members.effort[SPENT], now.number > 0
            in_use = n_indexes if replay else n_indexes - 1
            now.next_row = check(
                store, indexes, in_use, block, guesses, found, inbox, outbox, now.next_row, now.last, replay
            )
            outbox.numbers[EFFORT] = min(
                outbox.numbers[EFFORT] + indexes[0].members.effort[SPENT] - effort, 2**31 - 1
            )
            now.scoring += 0 if replay else seconds_now(courier) - began
            if now.next_row < now.last:
                return CHECK
            now.stage = EXCHANGE
        if (
            now.offset + guesses.n_ranks * now.stride > inbox.numbers.nbytes
            or now.stride > outbox.numbers.nbytes
        ):
            return EXCHANGE
        if not _timed_exchange(courier, outbox, inbox, now):
            return FAILED
        _after_exchange(now, pace, guesses, inbox, outbox, warming(indexes[n_indexes - 2]))
    return DONE


@lean_kernel
def begin_window(now: Any, pace: Any, guesses: Guesses, outbox: Mail, first: int) -> None:
    """Asking for the letters' lengths would take an exchange of its own, so they are guessed."""
    now.first, now.last = first, min(first + pace.window, len(guesses.wanted))
    guesses.n_found[0] = 0
    _begin_round(now, outbox, 0, 0, int(1.1 * now.bytes_a_row * (now.last - first)) + now.least_letter)


@inline
def _begin_round(now: Any, outbox: Mail, number: int, offset: int, n_bytes: int) -> None:
    now.stage, now.number, now.next_row = CHECK, number, now.first
    now.offset, now.stride = offset, n_bytes + -n_bytes % 8
    head = outbox.numbers
    head[N_BYTES], head[N_NOTES], head[N_NEW], head[EFFORT] = HEAD_BYTES, 0, 0, 0


@inline
def _timed_exchange(courier: Courier, outbox: Mail, inbox: Mail, now: Any) -> bool:
    began = seconds_now(courier)
    went_well = exchange(courier, outbox, inbox, now.offset, now.stride)
    now.waiting += seconds_now(courier) - began
    now.n_exchanges += 1
    return went_well


@inline
def _after_exchange(now: Any, pace: Any, guesses: Guesses, inbox: Mail, outbox: Mail, warm_up: int) -> None:
    """Goes on to accept the notes, or to the next window if there are none."""
    end, n_rows = now.offset + guesses.n_ranks * now.stride, now.last - now.first
    longest, now.n_notes, now.n_new, effort, highest = read_heads(
        inbox.numbers[now.offset // 4 : end // 4], now.stride
    )
    if longest > now.stride:  # a letter was cut short, so all are sent again
        now.stride = longest + -longest % 8
        return
    if now.number == 0:
        now.bytes_a_row = longest / max(n_rows, pace.window)  # a block's last window may be tiny
        after_proposals(pace, now.n_notes, effort, highest, warm_up)
    else:
        after_replay(pace, n_rows, now.n_notes, highest)
    if now.n_notes:
        now.stage, now.n_cells = ACCEPT, 2 * (end // 4)  # moves are taken back, and then made again
    else:
        after_window(pace)
        begin_window(now, pace, guesses, outbox, now.last)
