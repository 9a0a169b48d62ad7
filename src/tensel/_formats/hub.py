"""hf:// sources. huggingface_hub does the downloading, caching and progress bar."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from tensel._base.errors import InputError, ModelError
from tensel._base.packages import require


@dataclass(frozen=True)
class HubFile:
    repo: str
    path: PurePosixPath
    revision: str | None

    @classmethod
    def parse(cls, address: str) -> HubFile:
        parts = address.removeprefix("hf://").split("/")
        if len(parts) < 3 or any(part in ("", ".", "..") for part in parts):
            raise InputError(f"{address!r} does not name a file. Write hf://owner/repo/file.")
        name, _, revision = parts[1].partition("@")
        return cls(f"{parts[0]}/{name}", PurePosixPath(*parts[2:]), unquote(revision) or None)

    def beside(self, relative: PurePosixPath) -> HubFile:
        return replace(self, path=self.path.parent / relative)

    def download(self) -> Path:
        require("huggingface_hub", purpose="Loading from the model hub")
        from huggingface_hub import errors, hf_hub_download

        file = f"{str(self.path)!r} of {self.repo!r}"
        try:
            return Path(hf_hub_download(self.repo, str(self.path), revision=self.revision))
        except errors.HFValidationError as error:
            raise InputError(f"{self.repo!r} is not a valid name on the model hub: {error}") from None
        except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
            raise ModelError(
                f"Cannot download {file}: the model hub cannot be reached (you are offline, or "
                "HF_HUB_OFFLINE is set) and the file is not cached. Connect once, or load a copy by its path."
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise ModelError(
                f"The model hub has no repository {self.repo!r} that you may read. Check the name; "
                "for a private or gated one, run 'hf auth login'."
            ) from error
        except errors.RevisionNotFoundError as error:
            raise ModelError(f"{self.repo!r} has no revision {self.revision!r}. Check the name.") from error
        except errors.EntryNotFoundError as error:
            raise ModelError(f"The model hub has no file {file}. Check its folder and name.") from error
        except Exception as error:  # The hub's HTTP library, and so its exceptions, vary with its version.
            raise ModelError(f"Cannot download {file} from the model hub: {error}") from error
