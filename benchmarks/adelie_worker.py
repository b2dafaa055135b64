"""Fits with adelie, which needs NumPy 1 and so runs in an environment of its own.

It reads one JSON request from each line of standard input, and answers with the coefficients.
"""

import json
import sys

import adelie
import numpy as np
import scipy.sparse

adelie.logger.logger.disabled = True
FAMILIES = {
    "linear": adelie.glm.gaussian,
    "logistic": adelie.glm.binomial,
    "loglinear": adelie.glm.poisson,
}
loaded = {}
for line in sys.stdin:
    request = json.loads(line)
    if (folder := request["folder"]) not in loaded:
        if request["sparse"]:
            X = adelie.matrix.sparse(
                scipy.sparse.csc_matrix(scipy.sparse.load_npz(f"{folder}/A.npz"))
            )
        else:
            X = np.asfortranarray(np.load(f"{folder}/A.npy"))
        loaded = {folder: (X, np.load(f"{folder}/y.npy"))}
    X, y = loaded[folder]
    state = adelie.grpnet(
        X,
        FAMILIES[request["model"]](y),
        lmda_path=np.array(request["penalties"]),
        intercept=request["intercept"],
        tol=request["tol"],
        irls_tol=request["tol"],
        early_exit=False,
        progress_bar=False,
    )
    x = state.betas[-len(request["penalties"]) :]
    parts = (x.data, x.indices, x.indptr) if request["answer"] else ()
    print(json.dumps([part.tolist() for part in parts]), flush=True)
