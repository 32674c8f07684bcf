"""The part of `fityard.Client` that lists, imports and deletes records, and moves aliases.

Its examples go on from those of `client.py`.
"""

from collections.abc import Iterator, Mapping
from os import PathLike
from secrets import token_hex
from typing import IO, Any

from fityard.client.arguments import Named, given, id_of, json_body, label_filters, path_of
from fityard.client.connection import SLOW, Connection
from fityard.client.documents import Document
from fityard.client.errors import ServiceError
from fityard.client.files import outgoing
from fityard.schemas.aliases import Alias, AliasMove
from fityard.schemas.base import Page
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.models import DescribedModel, ListedModel, ModelInfo

ALL_BUT_COLUMNS = ",".join(name for name in DatasetInfo.model_fields if name != "columns")


class Records:
    """The methods of `Client` that send no rows and wait for no job."""

    _connection: Connection

    def model(self, model: Named) -> DescribedModel:
        """Describe a model, which may be given by an alias or by its job."""
        return self._fetch(DescribedModel, "GET", path_of("models", model))

    def models(
        self,
        algorithm: str | None = None,
        labels: Mapping[str, str] | None = None,
        *,
        aliased: bool | None = None,
        owner: str | None = None,
    ) -> Iterator[ListedModel]:
        """Yield the models that match all the filters, newest first."""
        query = {"algorithm": algorithm, "aliased": aliased, "owner": owner}
        return self._pages(ListedModel, "/models", label=label_filters(labels), **query)

    def import_model(self, export: str | PathLike[str] | bytes | IO[bytes]) -> ModelInfo:
        """Store an npz export, as from another service. The same file gives the same model.

        >>> copy = client.import_model(client.export(job))
        >>> copy.imported_from == job.model, copy.metrics == job.metrics
        (True, True)
        """
        with outgoing(export) as file:
            parts = {"file": file.as_part()}
            return self._fetch(ModelInfo, "POST", "/models", files=parts, timeout=SLOW)

    def dataset(self, dataset: Named) -> DatasetInfo:
        """Describe a dataset: its size, its columns and how it was read."""
        return self._fetch(DatasetInfo, "GET", path_of("datasets", dataset))

    def datasets(self, columns: bool = True) -> Iterator[DatasetInfo]:
        """Yield the datasets, newest first.

        Without `columns` that field is None, which spares megabytes for each very wide table.
        """
        fields = None if columns else ALL_BUT_COLUMNS
        try:
            yield from self._pages(DatasetInfo, "/datasets", fields=fields)
        except ServiceError as error:
            if columns or error.code != "unknown_field":
                raise
            # An older service lacks `fields`, or one of these, and refuses the first page.
            yield from (info.model_copy(update={"columns": None}) for info in self.datasets())

    def aliases(self) -> Iterator[Alias]:
        """Yield the aliases, the latest to move first."""
        return self._pages(Alias, "/aliases")

    def set_alias(self, name: str, model: Named) -> Alias:
        """Make or move an alias, which then serves wherever a model's id does.

        The answer's `warnings` say if the model is worse than the one before.

        >>> client.set_alias("rents", job).model == job.model
        True
        >>> round(client.predict("rents", {"area": 50}).predictions[0])
        600
        """
        body = json_body({"model": id_of("models", model)})
        return self._fetch(Alias, "PUT", path_of("aliases", name), content=body)

    def alias_history(self, name: str) -> Iterator[AliasMove]:
        """Yield an alias's moves, newest first.

        >>> poor = client.train("lasso", flats, target="rent", params={"alpha": 1e6})
        >>> [warning.code for warning in client.set_alias("rents", poor).warnings]
        ['promoted_worse_model']
        >>> [(move.number, move.metrics["val_r2"] > 0.9) for move in client.alias_history("rents")]
        [(2, False), (1, True)]
        """
        return self._pages(AliasMove, path_of("aliases", name, "history"))

    def rollback(self, name: str, idempotency_key: str | None = None) -> Alias:
        """Move an alias back to the model before. Each further call goes back by one more.

        >>> client.rollback("rents").model == job.model
        True
        """
        headers = {"Idempotency-Key": (idempotency_key or token_hex(16)).encode()}
        return self._fetch(Alias, "POST", path_of("aliases", name, "rollback"), headers=headers)

    def delete_alias(self, name: str) -> None:
        """Delete an alias and its history. Its models stay.

        >>> client.delete_alias("rents")
        """
        self._connection.call("DELETE", path_of("aliases", name))

    def delete_dataset(self, dataset: Named) -> None:
        """Delete a dataset that no unfinished job needs. Its models stay."""
        self._connection.call("DELETE", path_of("datasets", dataset))

    def delete_job(self, job: Named) -> None:
        """Delete a finished job and its history. Its model stays."""
        self._connection.call("DELETE", path_of("jobs", job))

    def delete_model(self, model: Named) -> None:
        """Delete a model that no alias names."""
        self._connection.call("DELETE", path_of("models", model))

    def _fetch(self, kind: type[Document], method: str, path: str, **options: Any) -> Document:
        return self._connection.parsed(kind, self._connection.call(method, path, **options))

    def _pages(self, kind: type[Document], path: str, /, **query: Any) -> Iterator[Document]:
        """Yield the items of a list, fetching each page when it is reached."""
        while True:
            page = self._fetch(Page[kind], "GET", path, params=given(query))  # type: ignore[valid-type]
            yield from page.items
            if page.next is None:
                return
            query["after"] = page.next
