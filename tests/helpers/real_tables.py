"""The real tables in the folder that the fixture `data_folder` finds."""

import pandas as pd


def read(data_folder, name):
    frame = pd.read_csv(data_folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return frame.iloc[:, :-1], frame.iloc[:, -1]
