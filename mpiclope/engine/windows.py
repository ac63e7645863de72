"""Runs `kernels/rounds.py` for a block of dealt rows, and grows its arrays when it asks."""

import ctypes
import time

import numpy as np

from mpiclope.core.jit import undispatched
from mpiclope.core.mpi import Ranks
from mpiclope.engine.choice import Pauses
from mpiclope.engine.shard import DISTURBED, Shard
from mpiclope.kernels import by_rows, rounds
from mpiclope.kernels.by_rows import Guesses
from mpiclope.kernels.letters import HEAD_BYTES, NOTE_BYTES, Courier, Mail
from mpiclope.kernels.steps import CANDIDATE, SPARED, extended
from mpiclope.kernels.window_pace import new_pace

_LEAST_LETTER = 256  # bytes; a shorter message is no quicker
_NO_SLOTS = np.empty(0, np.int32)
_CLOCK = ctypes.cast(ctypes.CDLL(None).clock_gettime, ctypes.c_void_p).value or 0, time.CLOCK_MONOTONIC


class Windows:
    def __init__(self, ranks: Ranks, shard: Shard, window: int | None, may_pause: bool) -> None:
        """If they `may_pause`, the `pauses` say when one row at a time would be quicker."""
        self.pauses, self._may_pause, self._next_visit = Pauses(), may_pause, 0
        self._ranks, self._shard, self._pace = ranks, shard, new_pace(ranks.size, window)
        shard.reindex(DISTURBED, _NO_SLOTS)
        self._inbox = self._outbox = Mail(np.zeros(0, np.int32), np.zeros(0, shard.layout.cell_type))
        self._found, self._round = np.empty(0, CANDIDATE), np.zeros(1, rounds.ROUND)[0]
        self._round["least_letter"], self._settle = _LEAST_LETTER, undispatched(rounds.settle)

    def decide(self, n_rows: int, first_own: int) -> int:
        """Collective. Decides the first rows of the block that the shard has open. Returns their moves."""
        ranks, shard, now = self._ranks, self._shard, self._round
        block, guesses = shard.block, Guesses.blank(n_rows, ranks.size, first_own)
        self._outbox = self._outbox.with_room(HEAD_BYTES + NOTE_BYTES * len(block.homes) + block.cells.nbytes)
        now["n_exchanges"] = now["scoring"] = now["waiting"] = 0
        now["room"] *= block.first_visit == self._next_visit  # a block that was decided otherwise has used it
        self._next_visit = shard.next_visit
        rounds.begin_window(now, self._pace, guesses, self._outbox, 0)
        seconds = 0.0
        with ranks.compiled_exchange() as handles:
            courier = Courier(*handles, *_CLOCK, np.zeros(2, np.int64))
            while True:
                began, stage = time.perf_counter(), self._go_on(guesses, courier)
                seconds += time.perf_counter() - began
                if stage == rounds.DONE:
                    break
                self._make_room(stage)
        ranks.clock.recharge("score", float(now["scoring"]))
        if not ranks.is_intercepted:  # otherwise the exchanges went through Python, which has counted them
            ranks.clock.recharge("wait", float(now["waiting"]))
            ranks.collectives["exchange"] += int(now["n_exchanges"])
        moves = by_rows.commit(
            shard.store.clusters, guesses, block.homes[: len(range(first_own, n_rows, ranks.size))]
        )
        if self._may_pause:
            self._compare(seconds, moves)
        return moves

    def _compare(self, seconds: float, moves: int) -> None:
        """Collective. Sums whole nanoseconds, which no order of adding can change."""
        one_by_one = 1e9 * self._round["scoring"] + self._shard.effort[SPARED]
        self._ranks.allreduce(sums := np.array([1e9 * seconds, one_by_one], np.int64))
        moving = moves * self._shard.layout.move_seconds
        self.pauses.after_windows(sums[0] / 1e9 / self._ranks.size, sums[1] / 1e9 + moving)

    def _go_on(self, guesses: Guesses, courier: Courier) -> int:
        shard = self._shard
        clusters = shard.store, *shard.indexes(disturbed=True), shard.block
        mail = self._inbox, self._outbox, courier
        return self._settle(*clusters, guesses, self._found, shard.free, *mail, self._round, self._pace)

    def _make_room(self, stage: int) -> None:
        now, shard = self._round, self._shard
        if stage == rounds.CHECK:
            self._found = extended(self._found, 2 * (len(self._found) + 3 * len(shard.store.clusters)))
        elif stage == rounds.EXCHANGE:
            self._inbox = self._inbox.with_room(now["offset"] + self._ranks.size * now["stride"])
            self._outbox = self._outbox.with_room(now["stride"])
        elif stage == rounds.ACCEPT:
            now["room"] = max(now["n_cells"], len(shard.block.cells))
            shard.make_room(int(now["n_new"]), int(now["room"]))
            shard.reindex(DISTURBED, _NO_SLOTS, rounds.DISTURBED_BY_A_NOTE * int(now["n_notes"]))
        else:
            raise RuntimeError("MPI_Allgather failed")
