//! Controls that pages build for themselves, and calls that would do nothing.

use crate::support::*;

const BOX: &str = "style='width:200px;height:80px;border:1px solid'";

/// Whether the ref of a row's Delete button is refused after a script has run. If so, nothing is sent.
async fn goes_stale(visit: &Visit<'_>, cells: &str, script: &str) -> bool {
    let button = "<td><button onclick='window.deleted = true'>Delete</button>";
    visit
        .show(&format!("<table><tr>{cells}{button}</table>"))
        .await;
    let element_ref = visit.find("Delete").await;
    visit.script(script).await;
    let reply = visit
        .attempt("browser_click", json!({"element_ref": element_ref}))
        .await;
    let is_stale = reply.code == "stale_snapshot";
    assert_eq!(visit.script("window.deleted === true").await, !is_stale);
    is_stale
}

cases! { nothing_done_is_no_success:
    async fn a_refused_submit_names_its_field(visit) {
        visit.show("<form action=/sent><input aria-label=Mail type=email required value=x><button>Send</button></form>").await;
        let refusal = visit.refuses("value_rejected", "browser_click", visit.at("Send", json!({})).await).await;
        assert!(refusal.contains("Mail"), "{refusal}");
        assert!(visit.site.seen("/sent").is_empty());
    }

    async fn a_row_s_ref_is_stale_only_once_it_shows_another_record(visit) {
        for (before, after, is_another) in [
            ("#17", "#19", true),
            ("2026-01-01", "2026-02-03", true),
            ("user1@a.test", "user3@a.test", true),
            ("09:00 Dentist", "14:00 Board", true),
            ("Ada, 3 days ago", "Cy, 4 days ago", true),
            ("Ada, 3 days ago", "Ada, 4 days ago", false),
            ("2 apples", "5 pears", true),
            ("1 like", "2 likes", false),
            ("$1,200.50", "$980.00", false),
        ] {
            let row = format!("<td>Entry<td id=n>{before}");
            assert_eq!(goes_stale(visit, &row, &format!("n.innerText = '{after}'")).await, is_another, "{after}");
        }
        assert!(goes_stale(visit, "<td id=n>Ada", "n.innerText = 'Cy'").await);
        let row = "<td><input id=n value=Ada>";
        assert!(goes_stale(visit, row, "n.value = 'Cy'").await);
        assert!(!goes_stale(visit, row, "n.focus(); n.value = 'Cy'; n.blur()").await);
    }

    async fn text_that_is_only_selected_is_not_dropped_and_some_cannot_be_selected(visit) {
        visit.show("<p id=a>Some item</p><p id=b>A zone</p><p style=user-select:none>Fixed</p>").await;
        visit.refuses("value_rejected", "browser_drag", json!({"selector": "#a", "to_selector": "#b"})).await;
        visit.refuses("value_rejected", "browser_focus", json!({"select_text": "Fixed"})).await;
    }

    async fn a_number_that_loses_its_sign_is_refused(visit) {
        visit.show("<input oninput=\"value = value.replace(/\\D/g, '')\">").await;
        visit.refuses("value_rejected", "browser_type_text", json!({"selector": "input", "text": "-12.5"})).await;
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

    async fn a_value_that_the_page_takes_out_of_its_field_is_no_failure(visit) {
        visit.show("<p id=o></p><input aria-label=Tag oninput=\"o.append(value); value = ''\">").await;
        visit.fill("Tag", "red,").await;
        visit.show("<p id=o></p><input oninput=\"o.append(value + ' is wrong'); value = ''\">").await;
        visit.refuses("value_rejected", "browser_fill_input", json!({"selector": "input", "value": "red"})).await;
        visit.show(&format!("<div id=b>{}</div><script>all = [...b.children]; b.oninput = e => {{
            e.target.nextSibling?.focus();
            if (all.every(box => box.value)) {{ report(all.map(box => box.value).join('')); all.forEach(box => box.value = '') }}
        }}</script>", "<input maxlength=1 style=width:30px>".repeat(4))).await;
        visit.call("browser_fill_input", json!({"selector": "input:first-child", "value": "1234"})).await;
        visit.site.expect(&["1234"]).await;
    }

    async fn an_editor_that_learns_of_a_selection_late_has_it_for_the_next_click(visit) {
        visit.show("<div contenteditable onmouseup='setTimeout(() => window.known = String(getSelection()), 100)'>one two</div>
            <button onclick=report(window.known)>Bold</button>").await;
        let bold = visit.at("Bold", json!({})).await;
        visit.call("browser_focus", json!({"select_text": "two"})).await;
        visit.call("browser_click", bold).await;
        visit.site.expect(&["two"]).await;
    }

    async fn an_icon_shows_its_letter_and_that_it_is_on(visit) {
        visit.show("<button id=cell style='width:30px;height:30px;background-image:url(/x.png)'></button>
            <button class='like active' style='width:30px;height:30px'></button>").await;
        let snapshot = visit.snapshot().await;
        assert!(snapshot.contains("\"x icon\"") && snapshot.contains("like icon (active)"), "{snapshot}");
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
    let (sakshi, site) = (Sakshi::scripting().await, Site::start().await);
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
