from playwright.sync_api import expect

from pdkgc.readers import read_facts

expect.set_options(timeout=30_000)


def words(fact):
    return f"{fact['head_name']} {fact['relation_name']} {fact['tail_name']}"


def heads_and_tails(facts):
    return [(fact["head"], fact["tail"]) for fact in facts]


def find(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_the_queue_is_worked_by_keyboard_and_exported(page, address, client, reviews, tmp_path):
    facts = client.get("/api/queue").json()
    page.goto(address)
    expect(page.locator("#headline")).to_contain_text(words(facts[0]))
    expect(page.locator(".graph .end title")).to_have_text([facts[0]["head_name"], facts[0]["tail_name"]])

    page.keyboard.type("arja")  # with no pause between the keys
    expect(page.locator("#counts")).to_have_text("2 accepted 1 rejected")
    assert heads_and_tails(reviews.accepted().to_dict("records")) == heads_and_tails([facts[0], facts[3]])

    page.keyboard.press("u")
    expect(page.locator("#counts")).to_have_text("1 accepted 1 rejected")
    expect(page.locator("#headline")).to_contain_text(words(facts[3]))

    page.reload()
    expect(page.locator("#headline")).to_contain_text(words(facts[2]))
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(tmp_path / "accepted.csv")
    assert heads_and_tails(read_facts(tmp_path / "accepted.csv")[1].to_dict("records")) == heads_and_tails(
        facts[:1]
    )

    page.keyboard.press("u")  # reaches back to before the reload
    expect(page.locator("#headline")).to_contain_text(words(facts[1]))
    assert reviews.rejected().empty


def test_search_shows_predictions_and_hostile_text_stays_text(page, address, model, reviews):
    hostile = next(name for name in model.graph.entities.names if "<script>" in name)
    relation = model.graph.relations.ids[0]
    page.goto(address)
    expect(page.locator("#evidence")).to_be_visible()
    page.select_option("#relation", relation)
    find(page, "<script>")
    expect(page.locator(".graph .end title").first).to_have_text(hostile)
    expect(page.locator("#headline")).to_contain_text(hostile)

    find(page, "Formula")
    best = model.predict(head="Formula", relation=relation, include_known=True)
    expect(page.locator("#facts li").first).to_contain_text(best["name"][0])
    expect(page.locator("#evidence")).to_contain_text("<img src=x onerror=alert(1)>")
    assert page.locator("body script, main img").count() == 0
    assert not reviews.path.exists()  # the r and a of the search were not decisions


def test_the_graph_draws_each_path_in_its_stored_direction(page, address):
    page.goto(address)
    nodes, rightward = page.evaluate("""async () => {
        const { drawGraph } = await import("./graph.js");
        const fact = (head, tail) => ({ head, tail, head_name: head, tail_name: tail, relation_name: "r" });
        const path = { facts: [fact("ann", "b"), fact("c", "b"), fact("c", "dan")] };
        const patterns = [{ fact: fact("e", "dan") }];
        const graph = drawGraph({ fact: fact("ann", "dan"), paths: [path], patterns });
        const all = (selector) => [...graph.querySelectorAll(selector)];
        return [
            all(".lane .node title").map((title) => title.textContent),
            all(".lane .arrow").map((arrow) => arrow.getAttribute("d").includes("l-")),
        ];
    }""")
    assert nodes == ["b", "c", "e"]
    assert rightward == [True, False, True, True]


def test_an_audited_fact_can_be_rejected_and_found_among_the_decided(page, address, client):
    (doubtful,) = client.get("/api/audit", params={"top": 1}).json()
    page.goto(address)
    expect(page.locator("#evidence")).to_be_visible()
    page.click("[data-view=audit]")
    expect(page.locator("#headline")).to_contain_text(f"{words(doubtful)} known")
    page.click("button.reject")
    expect(page.locator("#counts")).to_have_text("0 accepted 1 rejected")
    page.click("[data-view=decided]")
    expect(page.locator("#facts li")).to_have_text([f"{words(doubtful)}rejected"])


def test_a_decision_that_was_not_stored_is_reported_and_the_queue_stays(page, address, reviews):
    page.goto(address)
    expect(page.locator("#evidence")).to_be_visible()
    reviews.path.write_text("damaged" * 100)
    page.keyboard.press("a")
    expect(page.locator("#message.error")).to_contain_text("cannot write")
    expect(page.locator("#facts li").first).to_have_attribute("aria-selected", "true")


def test_the_token_comes_from_the_address_and_is_then_hidden(page, start_server):
    address = start_server(token="ses&me")
    page.goto(address)
    expect(page.locator("#notice")).to_contain_text("token")
    page.goto(f"{address}/#token=ses%26me")
    expect(page.locator("#evidence")).to_be_visible()
    assert "token" not in page.url
