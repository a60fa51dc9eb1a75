"""An experiment's preprocessing as a scikit-learn transformer, for pipelines that users keep."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from biasvar.core.arrays import Array, Matrix
from biasvar.core.data.columns import Columns, as_type, match_name, recode
from biasvar.core.data.features import Features
from biasvar.core.reading import table_from_frame
from biasvar.core.steps import Preprocessing, Transformer


class TableTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Takes the features out of a DataFrame, runs the steps, encodes categories and fills gaps.

    An array must hold just the features, in the order of `types`.
    """

    def __init__(self, types: Mapping[str, Any], steps: Sequence[Transformer], seed: int) -> None:
        self.types = types
        self.steps = steps
        self.seed = seed

    def _features(self, X: Any) -> Features:
        if not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(np.asarray(X).reshape(len(X), -1), columns=list(self.types))
        labels = {str(label): label for label in X.columns}
        wanted = X[[labels[match_name(name, labels, "")] for name in self.types]]
        table = Columns(table_from_frame(wanted.set_axis(list(self.types), axis=1)), {})
        return Features(tuple(as_type(table.find(n, ""), t, "") for n, t in self.types.items()))

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        features = self._features(X)
        self.levels_ = [column.levels for column in features.columns]
        self.preprocessing_ = Preprocessing(self.steps, self.seed)
        return self.preprocessing_.fit_transform(features, y)

    def fit(self, X: Any, y: Any = None) -> "TableTransformer":
        self.fit_transform(X, y)
        return self

    def transform(self, X: Any) -> Matrix:
        pairs = zip(self._features(X).columns, self.levels_, strict=True)
        columns = (
            recode(column, levels) if column.is_coded else column for column, levels in pairs
        )
        return self.preprocessing_.transform(Features(tuple(columns)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(self.preprocessing_.names, dtype=object)
