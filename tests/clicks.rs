//! The mouse reaches what the agent named, or nothing.

use crate::support::*;

const GO: &str = "<button onclick=report('hit')>Go</button>";
const COVER: &str =
    "<div id=veil onclick=report('cover') style='position:fixed;inset:0;background:#0008'></div>";
const TALL: &str = "<p style=height:2500px></p>";

async fn each_is_hit(visit: &Visit<'_>, pages: &[String]) {
    for page in pages {
        eprintln!("{page}");
        visit.show(page).await;
        visit.click("Go").await;
        visit.site.expect(&["hit"]).await;
    }
}

cases! { clicks_land_or_are_refused:
    async fn in_frames_of_every_kind(visit) {
        let near = |body: &str| format!("<iframe src={}></iframe>", visit.site.page(body));
        let relay = "<script>onmessage = event => report(event.data)</script>";
        let post = "<button onclick=parent.postMessage(`hit`,`*`)>Go</button>";
        each_is_hit(visit, &[
            near(GO),
            format!("{TALL}{}", visit.foreign_frame(&format!("{TALL}{}", near(&format!("{TALL}{GO}"))), "")),
            visit.foreign_frame(GO, "style='margin:90px;padding:15px;rotate:25deg;scale:1.3'"),
            visit.foreign_frame(GO, "style=zoom:1.5"),
            format!("{relay}<iframe srcdoc='{post}'></iframe>"),
            format!("{relay}<iframe sandbox=allow-scripts srcdoc='{post}'></iframe>"),
            format!("{relay}<iframe src='data:text/html,{post}'></iframe>"),
            format!("{relay}<iframe id=f></iframe><script>f.contentDocument.write('{post}');f.contentDocument.close()</script>"),
            format!("<div><template shadowrootmode=closed>{}</template></div>", visit.foreign_frame(GO, "")),
            visit.foreign_frame(&format!("<div><template shadowrootmode=closed>{GO}</template></div>"), ""),
            format!("<object data={}></object>", visit.site.page(GO)),
        ]).await;
    }

    async fn in_a_frame_without_scripts(visit) {
        let form = visit.site.page("<form method=post action=/sent><input name=q aria-label=Note><button>Go</button></form>");
        visit.show(&format!("<iframe sandbox=allow-forms src={form}></iframe>")).await;
        visit.fill("Note", "a").await;
        visit.click("Go").await;
        assert_eq!(eventually("the form", async || visit.site.seen("/sent").pop()).await.field("q"), "a");
    }

    async fn through_awkward_layouts(visit) {
        each_is_hit(visit, &[
            format!("<div style=height:90px;overflow:auto>{TALL}<div style=width:200px;overflow:auto><p style=margin-left:900px>{GO}</div></div>"),
            format!("<style>html{{scroll-behavior:smooth}}</style>{TALL}{GO}{TALL}<footer style='position:fixed;inset:30vh 0 0;background:red'></footer>"),
            format!("<style>button{{width:300px}}</style>{GO}<div onclick=report('cover') style='position:fixed;inset:0;width:250px'></div>"),
            format!("<style>button{{height:4000px}}</style>{GO}"),
            format!("<style>button{{width:200px;height:200px;clip-path:polygon(0 0,40% 0,0 40%)}}</style>{GO}"),
            format!("<dialog id=d>{GO}</dialog><script>d.showModal()</script>"),
            format!("<section style=content-visibility:auto>{TALL}</section><section style=content-visibility:auto>{GO}</section>"),
            "<a href=# style=display:contents onclick=report('hit')><span>Go</span></a>".into(),
            "<svg><text y=20 onclick=report('hit')>Go</text></svg>".into(),
            "<ul id=u><li>Stop<li>Go<li>Wait</ul><script>u.onclick = e => report(e.target.innerText == 'Go' ? 'hit' : 'other')</script>".into(),
            "<ul style=cursor:pointer><li>Go<li>Stop<li>Wait</ul><script>document.onclick = e => report(e.target.innerText == 'Go' ? 'hit' : 'other')</script>".into(),
            format!("<input autofocus onblur=e.hidden=false><p id=e hidden>Too short</p><div>{GO}</div><script>document.querySelector('input').focus()</script>"),
            "<div onclick=report('hit')><template shadowrootmode=closed><slot></slot></template>Go</div>".into(),
            "<div id=h></div><script>const s = h.attachShadow({mode: 'closed'}); s.innerHTML = '<span>Go</span>'; s.firstChild.addEventListener('click', () => report('hit'))</script>".into(),
            format!("<form><input name=parentNode><input name=getAttribute><input name=firstChild>{}</form><img name=elementFromPoint>", GO.replace("<button", "<button type=button")),
        ]).await;
    }

    async fn obstacles_are_named(visit) {
        for (code, page) in [
            ("pointer_intercepted", format!("{GO}{COVER}")),
            ("pointer_intercepted", format!("{}{COVER}", visit.foreign_frame(GO, ""))),
            ("pointer_intercepted", format!("{GO}{}", visit.foreign_frame(COVER, "style=position:fixed;inset:0"))),
            ("pointer_intercepted", format!("<div onmousemove=veil.hidden=false>{GO}</div>{}", COVER.replace("id=", "hidden id="))),
            ("element_disabled", format!("<fieldset disabled>{GO}</fieldset>")),
            ("element_disabled", GO.replace("<button", "<button aria-disabled=true")),
        ] {
            visit.show(&page).await;
            visit.refuses(code, "browser_click", visit.at("Go", json!({"timeout_ms": 300})).await).await;
            visit.expect_nothing().await;
        }
    }

    async fn a_ref_means_only_what_was_seen(visit) {
        for change in ["b.textContent = 'Delete'", "b.replaceWith(b.cloneNode(true))", "b.role = 'link'", "location.reload()"] {
            visit.show(&GO.replace("<button", "<button id=b")).await;
            let target = visit.at("Go", json!({})).await;
            visit.script(change).await;
            visit.refuses("stale_snapshot", "browser_click", target).await;
            visit.expect_nothing().await;
        }
    }

    async fn buttons_counts_modifiers_and_points(visit) {
        visit.show("<button style=position:fixed;inset:0;width:99px;height:99px ondblclick=report('twice') oncontextmenu=report('menu') onclick=event.shiftKey&&report(event.x)>Go</button>").await;
        for (arguments, heard) in [(json!({"click_count": 2}), "twice"), (json!({"button": "right"}), "menu")] {
            visit.on("Go", "click", arguments).await;
            visit.site.expect(&[heard]).await;
        }
        visit.call("browser_click", json!({"x": 12, "y": 12, "modifiers": ["Shift"]})).await;
        visit.site.expect(&["12"]).await;
    }

    async fn hover_opens_a_menu(visit) {
        visit.show(&format!("<style>nav div{{display:none}}nav:hover div{{display:block}}</style><nav><a href=#>More</a><div>{GO}</div></nav>")).await;
        visit.on("More", "hover", json!({})).await;
        visit.click("Go").await;
        visit.site.expect(&["hit"]).await;
    }

    async fn a_menu_that_only_a_style_opens_has_a_ref(visit) {
        visit.show(&format!("<style>li ul{{display:none}}li:hover ul{{display:block}}</style><ul><li>Account<ul><li>{GO}</ul></ul>")).await;
        visit.on("Account", "hover", json!({})).await;
        visit.click("Go").await;
        visit.site.expect(&["hit"]).await;
    }

    async fn a_release_that_something_else_takes_is_reported(visit) {
        visit.show(&format!("<button onmousedown=veil.hidden=false>Go</button>{}", COVER.replace("id=", "hidden id="))).await;
        assert!(visit.click("Go").await["pending"].to_string().contains("div#veil"));
    }

    async fn boxes_and_pages_scroll(visit) {
        visit.show(&format!("<div aria-label=Log style=height:90px;overflow:auto>Lines{TALL}</div>{TALL}")).await;
        assert_eq!(visit.on("Log", "scroll", json!({"delta_y": 120})).await["y"], 120.0);
        assert_eq!(visit.call("browser_scroll", json!({"delta_y": 300})).await["y"], 300.0);
    }

    async fn native_drags_carry_their_data(visit) {
        let card = "<div draggable=true ondragstart=event.dataTransfer.setData('text','card')>Card</div>";
        let bin = "<div ondragover=event.preventDefault() ondrop=report(event.dataTransfer.getData('text'))>Bin</div>";
        for page in [format!("{card}<br>{bin}"), format!("{card}{TALL}{bin}"), visit.foreign_frame(&format!("{card}<br>{bin}"), "")] {
            visit.show(&page).await;
            visit.on("Card", "drag", json!({"to_element_ref": visit.find("Bin").await})).await;
            visit.site.expect(&["card"]).await;
        }
    }

    async fn mouse_drags_travel(visit) {
        visit.show("<div onpointerdown=from=event.x;setPointerCapture(event.pointerId) onpointerup=report(event.x-from) style=width:50px>Knob</div>").await;
        visit.on("Knob", "drag", json!({"delta_x": 140})).await;
        visit.site.expect(&["140"]).await;
    }
}

#[tokio::test]
async fn a_ref_from_before_a_restart_is_stale() {
    let (mut sakshi, site) = (Sakshi::start().await, Site::start().await);
    let page = site.page(GO);
    sakshi.open(&page).await;
    let old = sakshi.find("Go").await;
    sakshi.restart(&[SEND]).await;
    sakshi.open(&page).await;
    assert_ne!(sakshi.find("Go").await, old);
    sakshi
        .refuses(
            "stale_snapshot",
            "browser_click",
            json!({"element_ref": old}),
        )
        .await;
}
