//! Controls that pages build for themselves, and calls that would do nothing.

use crate::support::*;

const BOX: &str = "style='width:200px;height:80px;border:1px solid'";

cases! { nothing_done_is_no_success:
    async fn a_refused_submit_names_its_field(visit) {
        visit.show("<form action=/sent><input aria-label=Mail type=email required value=x><button>Send</button></form>").await;
        let refusal = visit.refuses("value_rejected", "browser_click", visit.at("Send", json!({})).await).await;
        assert!(refusal.contains("Mail"), "{refusal}");
        assert!(visit.site.seen("/sent").is_empty());
    }

    async fn a_recycled_row_makes_its_ref_stale(visit) {
        visit.show("<table><tr><td id=n>Ada<td><button onclick=report(n.innerText)>Delete</button><tr><td>Bo<td><button>Delete</button></table>").await;
        let old = visit.snapshot().await;
        let line = old.lines().find(|line| line.contains("Delete")).unwrap();
        let element_ref = regex::Regex::new(r"\be\d+\b").unwrap().find(line).unwrap().as_str();
        visit.script("n.innerText = 'Cy'").await;
        visit.refuses("stale_snapshot", "browser_click", json!({"element_ref": element_ref})).await;
        visit.expect_nothing().await;
    }

    async fn a_refused_drop_is_a_failure(visit) {
        visit.show(&format!("<div id=a draggable=true {BOX}>Card</div><div id=b {BOX}>Bin</div>")).await;
        let drag = json!({"selector": "#a", "to_selector": "#b"});
        visit.refuses("value_rejected", "browser_drag", drag.clone()).await;
        visit.script("b.ondragover = e => e.preventDefault(); b.ondrop = () => report('dropped'); 0").await;
        visit.call("browser_drag", drag).await;
        visit.site.expect(&["dropped"]).await;
    }

    async fn a_terminal_that_leaves_its_field_empty_takes_keys(visit) {
        visit.show("<textarea id=t style=opacity:0 onkeydown='event.preventDefault();o.append(event.key)'></textarea><p id=o></p><script>t.focus()</script>").await;
        visit.call("browser_type_text", json!({"text": "ls"})).await;
        assert_eq!(visit.script("o.innerText").await, "ls");
    }
}

cases! { controls_of_the_page_s_own_work:
    async fn a_mask_that_reads_only_keys_gets_the_number(visit) {
        visit.show("<input id=p aria-label=Phone><script>digits = ''; p.onkeydown = e => {
            if (e.key == 'Backspace') digits = ''; else if (/^\\d$/.test(e.key)) digits += e.key; else return;
            e.preventDefault(); p.value = digits.replace(/(...)(.)/, '$1-$2') }</script>").await;
        visit.fill("Phone", "5550199").await;
        assert_eq!(visit.script("digits").await, "5550199");
    }

    async fn a_code_goes_into_boxes_whose_focus_moves_late(visit) {
        let one = "<input maxlength=1 oninput='setTimeout(() => nextElementSibling?.focus(), 60)'>";
        visit.show(&format!("<p id=c>{}</p>", one.repeat(4))).await;
        visit.call("browser_type_text", json!({"selector": "#c input:first-child", "text": "4711"})).await;
        assert_eq!(visit.script("[...c.children].map(box => box.value).join('')").await, "4711");
    }

    async fn a_drag_holds_and_travels(visit) {
        visit.show(&format!("<div id=a {BOX}>Card</div><div id=b {BOX}>Done</div><script>
            a.onpointerdown = () => hold = setTimeout(() => window.held = true, 150);
            onpointermove = () => window.held || clearTimeout(window.hold);
            b.onpointerup = () => {{ if (window.held) {{ b.append(a); report('moved') }} }}</script>")).await;
        visit.call("browser_drag", json!({"selector": "#a", "to_selector": "#b"})).await;
        visit.site.expect(&["moved"]).await;
    }

    async fn an_editor_that_indents_what_is_typed_gets_the_text_exactly(visit) {
        visit.show("<div class=CodeMirror style=height:90px><div><textarea id=t aria-label=Code style=width:1px;height:1px></textarea></div>
            <div id=c class='CodeMirror-scroll CodeMirror-code'><pre class=CodeMirror-line>old</pre></div></div><script>
            draw = text => c.replaceChildren(...(window.held = text).split('\\n').map(line =>
                Object.assign(document.createElement('pre'), {className: 'CodeMirror-line', textContent: line, style: 'margin:0'})));
            t.oninput = () => draw(t.value.replaceAll('\\n', '\\n  '));
            t.onpaste = e => { e.preventDefault(); draw(e.clipboardData.getData('text/plain')) }</script>").await;
        assert!(visit.snapshot().await.contains("value=\"old\""));
        visit.fill("Code", "if a:\n  b").await;
        assert_eq!(visit.script("held").await, "if a:\n  b");
    }

    async fn text_can_be_selected(visit) {
        visit.show("<p>Keep <b>these two</b> words apart").await;
        visit.call("browser_focus", json!({"select_text": "two words"})).await;
        assert_eq!(visit.script("String(getSelection())").await, "two words");
    }

    async fn a_grid_that_moves_by_the_wheel_scrolls(visit) {
        visit.show(&format!("<div id=g {BOX}>Grid</div><script>g.addEventListener('wheel', e => {{ e.preventDefault(); report(e.deltaY) }})</script>")).await;
        visit.call("browser_scroll", json!({"selector": "#g", "delta_y": 120})).await;
        visit.site.expect(&["120"]).await;
    }

    async fn files_reach_a_drop_zone_and_a_picker(visit) {
        std::fs::write(visit.path("up.txt"), "sent").unwrap();
        visit.must(&["files", "add", "up.txt"]).await;
        let file = visit.call("list_hosted_files", json!({})).await["files"][0]["artifact_id"].take();
        for zone in [
            "ondragover=event.preventDefault() ondrop='event.preventDefault();event.dataTransfer.files[0].text().then(report)'",
            "onclick='showOpenFilePicker().then(([one]) => one.getFile()).then(file => file.text()).then(report)'",
        ] {
            visit.show(&format!("<div id=z {BOX} {zone}>Here</div>")).await;
            visit.call("browser_file_upload", json!({"selector": "#z", "artifact_ids": [file]})).await;
            visit.site.expect(&["sent"]).await;
        }
    }

    async fn a_snapshot_names_icons_and_cuts_a_huge_link(visit) {
        visit.show(&format!("<button><i class='fa fa-trash'></i></button><textarea aria-label=Note></textarea>
            <a href='/a?{}'>Far</a><p>The end", "x".repeat(100_000))).await;
        let snapshot = visit.snapshot().await;
        for wanted in ["trash", "multiline", "The end"] {
            assert!(snapshot.contains(wanted), "{wanted}: {snapshot}");
        }
    }

    async fn a_result_is_its_json_and_a_worklet_loads(visit) {
        visit.site.route("/w.js", |_| ([("content-type", "text/javascript")], "0"));
        visit.show("Sound").await;
        let script = "await new AudioContext().audioWorklet.addModule('/w.js'); return {at: new Date(0)}";
        assert_eq!(visit.script(script).await, json!({"at": "1970-01-01T00:00:00.000Z"}));
    }
}

#[tokio::test]
async fn an_emulated_device_shows_to_the_page_and_the_server_until_it_is_reset() {
    let (sakshi, site) = (
        Sakshi::with(&[SEND, "--allow-scripts"]).await,
        Site::start().await,
    );
    site.route("/device", |_| {
        html("<meta name=viewport content=width=device-width>")
    });
    sakshi.open(&site.page("First")).await;
    let device = json!({"width": 390, "height": 800, "touch": true, "user_agent": "Pocket/1", "locale": "de-DE", "timezone": "Asia/Kolkata", "color_scheme": "dark"});
    sakshi.call("browser_emulate", device).await;
    sakshi
        .call("browser_new_tab", json!({"url": site.at("/device")}))
        .await;
    let facts = "[innerWidth, navigator.maxTouchPoints > 0, new Date(0).getTimezoneOffset(), matchMedia('(prefers-color-scheme: dark)').matches]";
    assert_eq!(sakshi.evaluate(facts).await, json!([390, true, -330, true]));
    let asked = site.seen("/device").remove(0);
    assert_eq!(asked.header("user-agent"), "Pocket/1");
    assert!(asked.header("accept-language").starts_with("de-DE"));
    sakshi.call("browser_emulate", json!({"reset": true})).await;
    sakshi.open(&site.at("/device")).await;
    assert_ne!(site.seen("/device")[1].header("user-agent"), "Pocket/1");
    assert_ne!(sakshi.evaluate("innerWidth").await, 390);
}
