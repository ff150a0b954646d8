"""Search, and the links from terms to the sections that explain them."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.site


def search(page, site, query):
    page.goto(f"{site}/book/setup.html")
    page.keyboard.press("Control+k")
    page.keyboard.insert_text(query)
    page.keyboard.press("Enter")
    expect(page.locator("#search-results > p")).to_contain_text(query)
    return page.locator("#search-results li")


@pytest.mark.parametrize(
    ("queries", "section", "word"),
    [
        (["Sinkhorn", "sinkhorn's iteration"], "graph_distance.html#soft-assignments", "Sinkhorn"),
        (
            ["over-smoothing", "oversmoothing", "Over smoothing"],
            "message_passing.html#too-many-layers",
            "over-smoothing",
        ),
        (["Mobius", "Möbius addition"], "poincare_ball.html#mobius-addition", ""),
        (["C&S", "c & s", "correct and smooth"], "smooth.html#correct-spread-the-errors", "C&S"),
        (["normalized adjacency", "Laplacians"], "graph_fourier.html#three-laplacians", ""),
    ],
)
def test_the_teaching_section_comes_first_with_a_sentence(page, site, queries, section, word):
    for query in queries:
        first = search(page, site, query).first
        assert first.locator("a").get_attribute("href").endswith(section), query
        sentence = first.locator("p").inner_text()
        assert len(sentence.split()) > 4
        assert "import " not in sentence
        assert word in sentence or query != queries[0]


def test_a_name_in_the_library_leads_to_its_entry(page, site):
    search(page, site, "GCNConv").first.locator("a").click()
    expect(page.locator("[id='gdlbook.spectral.GCNConv']")).to_be_in_viewport()


def test_words_need_not_be_side_by_side(page, site):
    assert "bgnn" in search(page, site, "housing boosting").first.locator("a").get_attribute("href")


@pytest.mark.parametrize("query", ["<img src=x onerror=alert(1)>", "(((", "zzzyzzy"])
def test_a_query_that_finds_nothing_says_so_and_stays_text(page, site, query):
    expect(search(page, site, query)).to_have_count(0)
    expect(page.locator("#search-results")).to_have_text(f"No results for “{query}”.")


def test_search_works_in_a_site_that_is_opened_as_a_file(browser, built):
    with browser.new_page() as page:
        page.goto(f"{(built / 'search.html').as_uri()}?q=homophily")
        expect(page.locator("#search-results li mark").first).to_have_text("homophily")


def test_highlights_are_legible_in_the_dark_theme(page, site, contrast):
    page.emulate_media(color_scheme="dark")
    first = search(page, site, "homophily").first
    assert contrast(first.locator("mark")) > 7
    first.locator("a").click()
    assert contrast(page.locator("article .highlighted").first) > 7


def test_a_glossary_link_lands_on_its_section(page, site):
    page.goto(f"{site}/book/glossary.html")
    page.locator("#term-Over-smoothing + dd a[href*=nbs]").first.click()
    expect(page.get_by_role("heading", name="Too many layers")).to_be_in_viewport()


def test_a_stored_table_links_to_its_results(page, site):
    page.goto(f"{site}/nbs/10_bgnn.html")
    page.locator(".cell_output a", has_text="all the results").first.click()
    expect(page).to_have_url(f"{site}/book/results/bgnn.html")
