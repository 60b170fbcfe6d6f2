"""Learners that never return."""

import ctypes
import os
import re
import resource
import signal

from rankshift_assets.learners.classic import LogisticRegression


class Hangs(LogisticRegression):
    def fit(self, train, validation):
        re.fullmatch("(a+)+b", "a" * 99)  # It never lets another thread run.


class Crashes(LogisticRegression):
    def fit(self, train, validation):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)


class IsKilled(LogisticRegression):
    def fit(self, train, validation):
        os.kill(os.getpid(), signal.SIGKILL)
