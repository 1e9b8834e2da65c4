//! Snapshot text, selection and comparison.

use super::*;

fn node(depth: u32, role: &str, name: &str, element_ref: u64) -> Node {
    let element_ref = (element_ref > 0).then_some(Ref(element_ref));
    Node {
        depth,
        role: role.into(),
        name: name.into(),
        element_ref,
        ..Node::default()
    }
}

fn page() -> Vec<Node> {
    vec![
        node(0, "main", "", 0),
        node(1, "table", "Users", 1),
        node(2, "row", "Alice", 0),
        node(3, "button", "Delete", 2),
        node(2, "row", "Bob", 0),
        node(3, "button", "Delete", 3),
        Node {
            value: Some("hunter22".into()),
            states: vec!["focused".into()],
            ..node(1, "textbox", "Note", 4)
        },
    ]
}

fn stored(nodes: &[Node]) -> StoredSnapshot {
    let recorder = Recorder::new();
    let heading = PageHeading {
        url: "http://shop.test/?q=hunter22".into(),
        title: "Shop".into(),
        document: "1".into(),
        cut: false,
    };
    let kind = kind::Snapshot {
        place: PLACE,
        action: ActionId(0),
        page_version: 1,
        last_ref: 4,
    };
    let id = SnapshotId(
        recorder.journal.append(
            kind.sealing(&heading)
                .holding(serde_json::to_vec(nodes).unwrap()),
        ),
    );
    recorder.type_secret("hunter22");
    recorder.now().snapshot(id).unwrap()
}

#[test]
fn a_snapshot_is_one_masked_line_for_each_node() {
    let snapshot = stored(&page());
    assert_eq!(snapshot.heading.url, "http://shop.test/?q=[secret]");
    let lines = [
        "main",
        "  e1 table \"Users\"",
        "    row \"Alice\"",
        "      e2 button \"Delete\"",
        "    row \"Bob\"",
        "      e3 button \"Delete\"",
        "  e4 textbox \"Note\" value=\"[secret]\" focused",
    ];
    assert_eq!(snapshot.text().lines().collect::<Vec<_>>(), lines);
}

#[test]
fn page_text_cannot_pose_as_a_line_or_drive_a_terminal() {
    let hostile = Node {
        url: Some("/a\ne9 link".into()),
        ..node(0, "link", "x\"\ne9 button \x1b[2J\u{202e}", 1)
    };
    assert_eq!(
        StoredSnapshot::line(&hostile),
        r#"e1 link "x\"\ne9 button \u001b[2J\u202e" "/a\ne9 link""#
    );
}

#[test]
fn a_selection_keeps_ancestors_and_a_rows_controls_and_cannot_find_a_secret() {
    let snapshot = stored(&page());
    let select = |selection: Selection| {
        let (nodes, limited) = snapshot.select(&selection).unwrap();
        (
            nodes
                .iter()
                .map(|node| format!("{}{}", node.depth, node.name))
                .collect::<Vec<_>>()
                .join(" "),
            limited,
        )
    };
    let query = |text: &str| Selection {
        query: Some(text.into()),
        ..Selection::default()
    };
    assert_eq!(
        select(query("BOB")),
        ("0 1Users 2Bob 3Delete".into(), false)
    );
    assert_eq!(select(query("hunter")).0, "");
    assert_eq!(
        select(Selection {
            interactive_only: true,
            ..Selection::default()
        })
        .0,
        "0Users 1Delete 1Delete 0Note"
    );
    let top_of = |root| Selection {
        root: Some(Ref(root)),
        max_depth: Some(2),
        ..Selection::default()
    };
    assert_eq!(select(top_of(1)), ("0Users 1Alice 1Bob".into(), true));
    assert_eq!(
        snapshot.select(&top_of(99)).unwrap_err().code,
        Code::StaleSnapshot
    );
}

#[test]
fn a_tree_of_any_depth_keeps_every_node_and_stays_readable_as_json() {
    let deep: Vec<_> = (0..10_000)
        .map(|depth| node(depth, "group", "", 0))
        .collect();
    let text = serde_json::to_string(&StoredSnapshot::tree(&deep)).unwrap();
    assert!(
        text.matches("group").count() == deep.len()
            && serde_json::from_str::<serde_json::Value>(&text).is_ok()
    );
}

#[test]
fn a_comparison_tells_added_removed_and_changed_nodes_apart() {
    let (before, mut after) = (page(), page());
    after[6].value = Some("edited".into());
    after.drain(2..4);
    after.push(node(1, "alert", "Deleted", 0));
    let changes = Changes::between(&before, &after, true);
    assert_eq!(
        (&changes.removed[..], &changes.added[..]),
        (&before[2..4], &after[5..])
    );
    assert_eq!(changes.changed, [(before[6].clone(), after[4].clone())]);
}

#[test]
fn a_comparison_by_content_ignores_refs_and_focus() {
    let reloaded: Vec<_> = page()
        .into_iter()
        .map(|node| Node {
            element_ref: Some(Ref(9)),
            states: vec![],
            ..node
        })
        .collect();
    assert!(
        Changes::between(&page(), &reloaded, false).is_empty()
            && !Changes::between(&page(), &reloaded, true).is_empty()
    );
}

/// A quadratic comparison would take 10^9 steps here, and so in effect never end.
#[test]
fn large_unrelated_snapshots_can_be_compared() {
    const ROWS: usize = 10_000;
    let table = |owner: &str| -> Vec<Node> {
        let row = |n| {
            [
                node(0, "row", "", 0),
                node(1, "cell", &format!("{owner} {n}"), 0),
                node(1, "link", owner, 0),
            ]
        };
        (0..ROWS).flat_map(row).collect()
    };
    let changes = Changes::between(&table("alice"), &table("bob"), false);
    assert!(changes.added.len() == changes.removed.len() && changes.added.len() >= 2 * ROWS);
}
