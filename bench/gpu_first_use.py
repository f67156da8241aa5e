"""Prints, as JSON, the seconds that a new process takes over its first small GPU fit."""

import json
import sys
import time

import native
import workloads

X, y = workloads.dense(5000, int(sys.argv[1]), "logistic")
context = native.Context("gpu")
start = time.perf_counter()
context.start()
started = time.perf_counter()
fit = context.fit(native.Data(len(y)).matrix(X), native.builtin("binomial"), y)
times = {
    "start-up": started - start,
    "first fit": time.perf_counter() - started,
    "fused kernel": fit.pass_seconds["gram"],
}
print(json.dumps(times))
