import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundlehub.composer.editing import edited

TEXT = (
    '{\r\n\t"extra": {"require": {"a/b": "x"}},\r\n'
    '\t"require" : {\r\n\t\t"A\\/b": "^1",\r\n\t\t"c/d":"^2"\r\n\t}\r\n}'
)


@pytest.mark.parametrize(
    ("path", "value", "old", "new"),
    [
        (("require", "a/b"), "^3", '"^1"', '"^3"'),
        (("require", "a/b"), None, '"A\\/b": "^1",\r\n\t\t', ""),
        (("require", "c/d"), None, ',\r\n\t\t"c/d":"^2"', ""),
        (("require", "c/d", "deeper"), "^3", "", ""),
        (("config", "platform"), "^3", "", ""),
    ],
)
def test_only_the_value_changes(path, value, old, new):
    assert edited(TEXT, path[:-1], {path[-1]: value}) == TEXT.replace(old, new)


KEYS = st.sampled_from(["a", "b", "}", '"'])


@given(
    st.dictionaries(KEYS, st.text()), st.dictionaries(KEYS, st.none() | st.text()), st.sampled_from([None, 2])
)
def test_the_text_means_what_the_same_edit_to_the_value_would(links, values, indent):
    text = edited(json.dumps({"require": links}, indent=indent), ["require"], values)
    wanted = {key: values.get(key, old) for key, old in links.items()}
    assert json.loads(text) == {"require": {key: new for key, new in wanted.items() if new is not None}}
