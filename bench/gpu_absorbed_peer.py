"""Newton's method for a Poisson model with absorbed effects, in PyTorch.

Workers are eliminated in closed form, years are dense columns beside the regressors, and each step
comes from conjugate gradients with a diagonal preconditioner. The data are resident, coded and
pruned beforehand, and there are no standard errors.
"""

import pandas as pd
import torch
from torch import Tensor


def add_up(values: Tensor, codes: Tensor, levels: int) -> Tensor:
    return values.new_zeros(levels).index_add_(0, codes, values)


class Peer:
    def __init__(self, frame: pd.DataFrame) -> None:
        data = {name: torch.tensor(frame[name].to_numpy(), device="cuda") for name in frame}
        kept = torch.ones_like(data["y"], dtype=torch.bool)
        for codes in data["worker"], data["firm"]:
            kept &= add_up(data["y"], codes, int(codes.max()) + 1)[codes] > 0
        self.worker, self.firm, year = (
            data[name][kept].unique(return_inverse=True)[1].int()
            for name in ("worker", "firm", "year")
        )
        self.workers, self.firms = int(self.worker.max()) + 1, int(self.firm.max()) + 1
        years = [(year == k).double() for k in range(1, int(year.max()) + 1)]
        self.Xt = torch.stack([data["x0"][kept], data["x1"][kept], *years])
        self.squares = self.Xt.square()
        self.y = data["y"][kept].double()
        self.totals = add_up(self.y, self.worker, self.workers)
        self.steps = self.products = 0

    def times(self, v: Tensor) -> Tensor:
        q = len(self.Xt)
        return v[q:].index_select(0, self.firm).addmv_(self.Xt.T, v[:q])

    def transposed(self, Xt: Tensor, values: Tensor) -> Tensor:
        return torch.cat([Xt @ values, add_up(values, self.firm, self.firms)])

    def shares(self, values: Tensor) -> Tensor:
        """For each row, its worker's sum of the values over that of the counts."""
        sums = add_up(values, self.worker, self.workers)
        return (sums / self.totals).index_select(0, self.worker)

    def solve(self, mu: Tensor, r: Tensor, inverse: Tensor, goal: float) -> Tensor:
        x, d = torch.zeros_like(r), r * inverse
        size = r @ d
        while size > goal:
            u = self.times(d).mul_(mu)
            image = self.transposed(self.Xt, u.addcmul_(mu, self.shares(u), value=-1))
            length = size / (d @ image)
            x, r = x + length * d, r - length * image
            z = r * inverse
            size, before = r @ z, size
            d = z + size / before * d
            self.products += 1
        return x

    def fit(self, tolerance: float = 1e-10) -> Tensor:
        """The slopes, once the gradient's square in the preconditioner's norm is that small."""
        beta = self.y.new_zeros(len(self.Xt) + self.firms)
        self.products, first = 0, 0.0
        for self.steps in range(100):
            mu = self.times(beta).exp_()
            mu /= self.shares(mu)
            r = self.transposed(self.Xt, self.y - mu)
            inverse = 1 / self.transposed(self.squares, mu)
            size = float(r @ (r * inverse))
            if size <= tolerance:
                return beta[:2]
            first = first or size
            part = min(1e-2, size / first)
            step = self.solve(mu, r, inverse, max(part * size, 0.1 * tolerance))
            beta += step / max(1.0, float(step.abs().max()) / 2)
        raise RuntimeError("the peer did not converge")
