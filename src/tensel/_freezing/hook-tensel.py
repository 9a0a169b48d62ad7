"""Tells PyInstaller what its reading of the imports cannot."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

from tensel._base.resources import ASSETS, SHADERS

# The public names and the commands are imported by their names in tables.
hiddenimports = collect_submodules("tensel", lambda name: not name.startswith("tensel._freezing"))
# A checkout keeps these two outside the package. They go where a wheel has them.
datas = [(str(folder), f"tensel/_data/{folder.name}") for folder in (SHADERS, ASSETS)]
datas += collect_data_files("tensel", excludes=["_data"])
