"""The page in a real browser, and the comment in a real Markdown parser."""

import shutil
from collections.abc import Iterator

import pytest
from conftest import Project
from markdown_it import MarkdownIt
from playwright.sync_api import Browser, Page, expect, sync_playwright

HOSTILE = "</p></details><img src=x onerror=\"document.title='run'\"><script>document.title='run'</script> ``` @all"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails a test whose page asks for anything but itself, or reports an error."""
    page = browser.new_page(color_scheme="light", viewport={"width": 1300, "height": 800}, offline=True)
    requests: list[str] = []
    errors: list[object] = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    yield page
    page.close()
    assert len(requests) == 1 and not errors, (requests, errors)


def change(project: Project, count: int) -> None:
    for number in range(count):
        project.golden(f"case-{number:03}")
    project.commit()
    for number in range(count):
        project.golden(f"case-{number:03}", "$250", "call escalate" if number == 2 else "| Fine.")


def visit(page: Page, project: Project) -> None:
    page.goto(project.write("page.html", project.diff("html")).as_uri())


def test_a_shared_change_is_shown_once_and_side_by_side(page: Page, project: Project) -> None:
    change(project, 300)
    visit(page, project)
    expect(page.locator("h1")).to_have_text("300 tests changed")
    expect(page.locator(".card[open] h3")).to_have_text(["Now calls escalate", "The system prompt changed"])
    old, new = (page.locator(f"#prompts-0 {tag}").bounding_box() for tag in ("del", "ins"))
    assert old and new and old["y"] == new["y"] and old["x"] < new["x"]
    expect(page.locator("#prompts-0 ins")).to_have_text("250")

    page.locator("#behaviour-0").get_by_role("link", name="case-002").click()
    expect(page.locator("#test-2 > summary")).to_be_focused()
    rule = page.locator("#test-2").get_by_text("Rule 6").first
    expect(rule).to_be_hidden()
    page.locator("#test-2").get_by_text("unchanged lines").click()
    expect(rule).to_be_visible()


def test_the_keyboard_searches_moves_folds_and_switches_the_theme(page: Page, project: Project) -> None:
    change(project, 300)
    visit(page, project)
    page.keyboard.type("/ask CASE-123")
    expect(page.locator(".card:visible h3")).to_have_text(["case-123"])
    expect(page.get_by_text("Ask case-123").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".card:visible")).to_have_count(302)

    page.keyboard.type("jjjjk")
    expect(page.locator("#test-0 > summary")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".card[open]")).to_have_count(3)
    page.keyboard.type("ff")
    expect(page.locator(".card[open]")).to_have_count(0)

    body, light, dark = page.locator("body"), "rgb(246, 247, 249)", "rgb(15, 18, 23)"
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.keyboard.press("t")
    expect(body).to_have_css("background-color", light)


def test_a_narrow_window_needs_no_scrolling_sideways(page: Page, project: Project) -> None:
    change(project, 3)
    project.golden("case-000", "long" * 300)
    page.set_viewport_size({"width": 380, "height": 700})
    visit(page, project)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_hostile_text_stays_text_on_the_page(page: Page, project: Project) -> None:
    change(project, 1)
    project.golden("case-000", HOSTILE, f'call "{HOSTILE}"')
    visit(page, project)
    expect(page.locator("#prompts-0")).to_contain_text(HOSTILE)
    assert page.title() == "dubtape: 1 test changed" and page.locator("img").count() == 0


def test_hostile_text_stays_in_code_in_the_comment(project: Project) -> None:
    change(project, 9)
    for number in range(9):
        project.golden(f"case-{number:03}", f"{number}\n{'`' * number}\n{HOSTILE}", f'call "`{HOSTILE}`"')
    blocks = MarkdownIt().parse(project.diff("markdown"))
    tokens = [token for block in blocks for token in block.children or [block]]
    assert {token.type for token in tokens if "@all" in token.content or "<img" in token.content} == {
        "fence",
        "code_inline",
    }
