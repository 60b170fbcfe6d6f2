"""Ways to damage a table, a study's keys or a command's options. Each says what it did, and what names the cause."""

from dataclasses import dataclass

import pandas as pd
import yaml

CELLS = (
    *("", " ", "pending", "NaN", "inf", "-inf", "TRUE", "é☃", "=1+1", '"', "a\nb", "a\x01b", "<0.1", "50%", "1,5"),
    *("0", "1", "-1", "0.5", "2", "1e30", "1e999", "1e-320", "9" * 20, "2015", "x" * 300),
    *("2020-13-45", "0001-01-01", "9999-12-31", "03/04/2021", "2021-03-04T05:06:07+02:00", "12:30"),
)
OPTIONS = ("", " ", "other", "é☃", "a/b", "0", "1", "-1", "0.5", "1e-300", "0.999999", "1e30", "nan", "inf", "x" * 300)
VALUES = (
    *(None, True, False, "", "other", "2015-06-01", [], {}, ["other"], [2019, 2010], [0.5], {"other": 1}),
    *(0, 1, 2, -1, 0.5, 1e-300, 0.999999, 1e30, 10**20, float("nan"), float("inf")),
)
ROLES = {
    "died": ("outcome", "positives"),
    "outcome": ("positives",),
    "admitted": ("time", "era"),
    "stay": (" ids ", "'id'"),
    "person": ("patient",),
    "weight": ("positives",),
    "returning": ("new patients",),
    "--outcome-delay": ("still arriving",),
}
"""The words by which a refusal may name a column or an option for its role."""
TOO_FEW = ("cases", "positives")
"""The words by which a refusal may name the number of rows."""


@dataclass(frozen=True)
class Damage:
    what: str
    names: tuple[str, ...]
    """A refusal must hold one of them."""


def _read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def a_cell(rng, path):
    table = _read(path)
    column = rng.choice(list(table))
    row = rng.choice([0, len(table) - 1, rng.randrange(len(table))])
    table.loc[row, column] = rng.choice([*CELLS, table[column].iloc[rng.randrange(len(table))]])
    table.to_csv(path, index=False)
    what = f"{path}, row {row}: {column} is {table.loc[row, column][:30]!r}"
    return Damage(what, (path.name, column, *ROLES.get(column, ())))


def a_column(rng, path):
    table = _read(path)
    column, other = rng.sample(list(table), 2)
    cells = table[column]
    numbers = pd.to_numeric(cells, errors="coerce")
    odd = rng.choice(CELLS)
    level = cells.iloc[rng.randrange(len(cells))]
    new_cells = {
        "blank": "",
        "constant": level,
        f"all {odd[:30]!r}": odd,
        f"{odd[:30]!r} in place of {level!r}": cells.replace(level, odd),
        f"{odd[:30]!r} in a third of the rows": cells.mask(cells.index % 3 == 0, odd),
        "blank but for three rows": cells.where(cells.index < 3, ""),
        "in percent": 100 * numbers,
        "negated": -numbers,
        "1 less itself": 1 - numbers,
        "rounded": numbers.round(),
        "shuffled": rng.sample(list(cells), len(cells)),
        "sorted": sorted(cells),
        "a row number": range(len(cells)),
        f"a copy of {other}": table[other],
    }
    tables = {how: table.assign(**{column: new}) for how, new in new_cells.items()}
    tables["absent"] = table.drop(columns=column)
    tables["misspelt"] = table.rename(columns={column: f"{column}x"})
    tables["there twice"] = pd.concat([table, cells], axis=1)
    how = rng.choice(list(tables))
    tables[how].to_csv(path, index=False)
    return Damage(f"{path}: {column} is {how}", (path.name, column, *ROLES.get(column, ())))


def the_rows(rng, path):
    table = _read(path)
    categories = [column for column in table if 1 < table[column].nunique() < 10]
    columns = rng.sample(categories, min(rng.choice([1, 2]), len(categories)))
    example = table[columns].iloc[rng.randrange(len(table))]
    alike = (table[columns] == example).all(axis=1)
    count = rng.choice([0, 1, 2, 9, 25, 60, len(table) // 2])
    text = table.to_csv(index=False)
    texts = {
        f"only {count} rows": table[:count].to_csv(index=False),
        f"only {count} rows, at random": table.sample(count, random_state=0).to_csv(index=False),
        f"no row with {example.to_dict()}": table[~alike].to_csv(index=False),
        f"only the rows with {example.to_dict()}": table[alike].to_csv(index=False),
        "every row twice": pd.concat([table, table]).to_csv(index=False),
        "its header twice": text + text.partition("\n")[0],
        "no header": text.partition("\n")[2],
        "been cut off": text[: rng.choice([0, 5, len(text) // 2, len(text) - 9])],
    }
    how = rng.choice(list(texts))
    path.write_text(texts[how])
    return Damage(f"{path} has {how}", (path.name, *TOO_FEW))


def _paths(keys):
    for key, value in keys.items():
        yield (key,)
        if isinstance(value, dict):
            yield from ((key, *path) for path in _paths(value))


def a_key(rng, path, optional):
    """Damage one of the study's keys, or give one of the `optional` ones, such as "analysis.margin", an odd value."""
    keys = yaml.safe_load(path.read_text())
    *parents, key = rng.choice([*_paths(keys), *(name.split(".") for name in optional)])
    section = keys
    for parent in parents:
        section = section.setdefault(parent, {})
    if key in section and rng.random() < 0.2:
        del section[key]
        how = "absent"
    else:
        section[key] = rng.choice(VALUES)
        how = repr(section[key])
    path.write_text(yaml.safe_dump(keys))
    names = [path.name, key, *parents[-1:]]
    # Where it is taken for the name of a column or a file, the value itself is the cause.
    values = section[key] if isinstance(section.get(key), list | dict) else [section.get(key)]
    names += [form.format(value) for value in values for form in ("'{}'", "/{}:")]
    return Damage(f"{'.'.join([*parents, key])} is {how}", tuple(names))


def an_option(rng, options, optional):
    """Damage one of `options` in place, or give one of the `optional` ones an odd value. Arguments are in capitals."""
    name = rng.choice([*options, *optional])
    words = [name.lstrip("-").partition(" ")[0].replace("-", sign) for sign in "-_"]
    words += ROLES.get(name, ())
    if name.startswith("--") and name in options and rng.random() < 0.15:
        del options[name]
        return Damage(f"{name} is absent", tuple(words))
    others = [str(value) for value in options.values()]
    options[name] = rng.choice([*OPTIONS, f"{options.get(name, '')}x", *others])
    # As a path, no text is the working folder.
    words.append(options[name][:30] or "folder")
    return Damage(f"{name} is {options[name][:30]!r}", tuple(words))
