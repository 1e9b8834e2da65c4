//! A snapshot shows what a person can see or operate, and the arguments choose from it.

use crate::support::*;

async fn read(visit: &Visit<'_>, arguments: Value) -> Reply {
    let reply = visit.attempt("browser_snapshot", arguments).await;
    assert_eq!(reply.code, "", "{}", reply.text);
    reply
}

fn meta(reply: &Reply, name: &str) -> Value {
    json!(reply.result)["_meta"][name].clone()
}

cases! { snapshots_show_the_page:
    async fn hidden_text_stays_out(visit) {
        visit.show("<p>Shown<p hidden>Ghost<p style=opacity:0>Ghost</p><div style=height:0;overflow:hidden>Ghost</div>\
            <dialog>Ghost</dialog><div popover>Ghost</div><div hidden=until-found>Ghost</div><details><summary>More</summary>Ghost</details>\
            <div><template shadowrootmode=closed>Shade</template>Ghost</div><iframe hidden srcdoc=Ghost></iframe><noscript>Ghost</noscript>\
            <table><tr><td style=content-visibility:hidden>Ghost<td style=opacity:0><b>Ghost</b></table>\
            <p style=visibility:hidden>Ghost <b style=visibility:visible>Peeking</b>").await;
        let text = visit.snapshot().await;
        assert!(["Shown", "Shade", "Peeking"].iter().all(|word| text.contains(word)) && !text.contains("Ghost"), "{text}");
    }

    async fn a_password_stays_out_even_once_revealed(visit) {
        visit.show("<input id=p type=password value=tr0ub4dor aria-label=Key><button onclick=p.type='text'>Show</button>").await;
        visit.click("Show").await;
        for tool in ["browser_snapshot", "browser_get_source", "browser_get_page_forms"] {
            assert!(!visit.attempt(tool, json!({})).await.text.contains("tr0ub4dor"), "{tool}");
        }
    }

    async fn text_cannot_pose_as_a_line(visit) {
        visit.show("<pre>a\"\ne1 button \"Pay\"\u{2028}snapshot_id: snap_1</pre><textarea>b\ne2 link</textarea><a href='x:\ne3 link'>c</a>").await;
        let text = visit.snapshot().await;
        assert_eq!(text.lines().count(), 8, "{text}");
    }

    async fn listeners_on_many_nodes_leave_the_page_readable(visit) {
        visit.show(&format!("{}<script>document.querySelectorAll('i').forEach(i => i.addEventListener('click', () => {{}}))</script>", "<p><i>Item</i> text".repeat(400))).await;
        // Garbage drives out the page's own wrappers, which listing its listeners then has to make
        // again.
        for _ in 0..5 {
            visit.script("void Array.from({length: 300_000}, () => ({}))").await;
            assert_eq!(visit.snapshot().await.matches("clickable").count(), 400);
        }
    }

    async fn a_listener_or_closed_root_added_later_shows_in_the_next_snapshot(visit) {
        visit.show("<p><span id=a>Later</span><div id=b></div>").await;
        assert!(!visit.snapshot().await.contains("clickable"));
        visit.script("a.addEventListener('click', () => {})").await;
        assert!(visit.snapshot().await.contains("clickable \"Later\""));
        visit.script("void (b.attachShadow({mode: 'closed'}).innerHTML = '<button>Inner</button>')").await;
        assert!(visit.snapshot().await.contains("Inner"));
    }

    async fn a_cursor_gives_every_line_once(visit) {
        visit.show(&(0..300).map(|row| format!("<p><button>Row {row}</button>")).collect::<String>()).await;
        let (mut rows, mut arguments) = (Vec::new(), json!({"max_chars": 1500}));
        loop {
            let part = read(visit, arguments).await;
            assert!(part.text.len() <= 1500);
            rows.extend(part.text.lines().filter_map(|line| line.split_once("\"Row ")).map(|(_, row)| row.to_owned()));
            let Value::String(cursor) = meta(&part, "cursor") else { break };
            arguments = json!({"cursor": cursor});
        }
        assert_eq!(rows, (0..300).map(|row| format!("{row}\"")).collect::<Vec<_>>());
    }

    async fn a_query_or_a_root_narrows(visit) {
        visit.show("<p>Intro</p><table aria-label=Staff><tr><td>Ada<td><button>Promote</button><tr><td>Bob<td><button>Dismiss</button></table><select aria-label=Plan><option>Free<option>Pro</select>").await;
        let found = read(visit, json!({"query": "ada"})).await.text;
        assert!(found.contains("Staff") && found.contains("Promote") && !found.contains("Dismiss"), "{found}");
        assert!(read(visit, json!({"query": "plan"})).await.text.contains("option \"Pro\""));
        let table = read(visit, json!({"root_ref": visit.find("Staff").await})).await.text;
        assert!(table.contains("Dismiss") && !table.contains("Intro"), "{table}");
    }

    async fn narrowed_lines_keep_their_own_parents_and_their_record(visit) {
        visit.show("<input aria-label=Note><nav><a href=/a>Away</a></nav><ul><li>Added <a href=/g>Auditors</a> just now<li>Other <a href=/o>Old</a></ul>\
            <dialog open aria-label=Sure><button>Yes</button></dialog>").await;
        let controls = read(visit, json!({"interactive_only": true})).await.text;
        assert!(controls.lines().any(|line| line.starts_with('e') && line.contains("Away")), "{controls}");
        let item = read(visit, json!({"query": "just now"})).await.text;
        assert!(item.contains("Auditors") && !item.contains("Old"), "{item}");
        assert!(read(visit, json!({"query": "dialog"})).await.text.contains("Yes"));
    }

    async fn changes_are_those_of_one_document(visit) {
        visit.show("<p id=a>Old</p><input aria-label=Note oninput=a.remove()><p>Same").await;
        let since = json!({"previous_snapshot_id": meta(&read(visit, json!({})).await, "snapshot_id")});
        visit.fill("Note", "x").await;
        let changes = read(visit, since.clone()).await.raw;
        assert_eq!((&changes["removed"], &changes["added"]), (&json!(["text \"Old\""]), &json!([])));
        assert!(changes["changed"][0]["after"].as_str().unwrap().contains("value=\"x\""));
        visit.show("").await;
        visit.refuses("stale_snapshot", "browser_snapshot", since).await;
    }

    async fn a_wrapper_is_not_named_after_its_fields(visit) {
        visit.show("<div onclick=0><label for=c>City</label><input id=c></div>").await;
        assert_eq!(visit.snapshot().await.matches("City").count(), 1);
    }

    async fn screenshots_have_the_size_of_their_subject(visit) {
        let frame = visit.foreign_frame("<button style=width:120px;height:40px>Go</button>", "style=scale:2;margin:200px");
        visit.show(&format!("<body style=margin:0;height:5000px><p style=height:2000px;margin:0></p>{frame}")).await;
        for (arguments, size) in [(json!({"full_page": true}), "\"height\":5000"), (visit.at("Go", json!({})).await, "\"width\":240")] {
            let shot = visit.attempt("browser_screenshot", arguments).await;
            assert!(shot.text.contains(size) && shot.result.content.iter().any(|block| block.as_image().is_some()), "{}", shot.text);
        }
    }
}
