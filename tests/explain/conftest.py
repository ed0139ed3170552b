"""The browser that shows the pages of `export_html`."""

import pytest


@pytest.fixture(scope="session")
def browser():
    from browser import start_browser  # it skips the test if Selenium is absent

    with start_browser() as driver:
        yield driver


@pytest.fixture
def page(browser, tmp_path):
    from browser import Page

    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []
