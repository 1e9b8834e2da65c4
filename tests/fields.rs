//! Every kind of field takes its value, or says why not.

use crate::support::*;

const SAVE: &str = "<button onclick=report(f.value??f.innerText)>Save</button>";

cases! { fields_fill_and_are_read_back:
    async fn every_kind_of_field(visit) {
        for (field, value) in [
            ("input value=old", "साक्षी \"<&> 👩‍👩‍👧"),
            ("input value=old", ""),
            ("input value=old", "  padded "),
            ("input type=email value=a@b.example", "c@d.example"),
            ("input type=number value=1", "-3.5"),
            ("input type=number value=1", ""),
            ("input type=date", "2026-03-04"),
            ("input type=time", "13:45"),
            ("input type=datetime-local", "2026-03-04T13:45"),
            ("input type=month", "2026-03"),
            ("input type=week", "2026-W09"),
            ("input type=color", "#12ab34"),
            ("input type=range", "73"),
            ("input readonly onfocus=readOnly=false", "unlocked"),
            ("input value=old onfocus='setTimeout(()=>setSelectionRange(0,0))'", "new"),
        ] {
            visit.show(&format!("<{field} id=f aria-label=Note>{SAVE}")).await;
            visit.fill("Note", value).await;
            visit.click("Save").await;
            visit.site.expect(&[value]).await;
        }
        for field in ["<textarea id=f aria-label=Note>old</textarea>", "<div id=f contenteditable aria-label=Note>old <b>text</b></div>"] {
            visit.show(&format!("{field}{SAVE}")).await;
            assert_eq!(visit.fill("Note", "two\nlines").await["value"], "two\nlines");
        }
    }

    async fn a_filter_that_waits_for_a_key_sees_the_value(visit) {
        visit.show("<input aria-label=Filter onkeyup=report(value)>").await;
        visit.fill("Filter", "view").await;
        visit.site.expect(&["view"]).await;
    }

    async fn refusals_keep_the_old_value(visit) {
        for (code, field, value) in [
            ("not_editable", "readonly", "2"),
            ("element_disabled", "disabled", "2"),
            ("value_rejected", "type=number", "two"),
            ("value_rejected", "maxlength=2", "234"),
            ("value_rejected", "type=range max=5", "9"),
            ("value_rejected", "oninput=value=1", "2"),
            ("not_editable", "onfocus=g.focus()", "2"),
        ] {
            visit.show(&format!("<input id=f {field} value=1 aria-label=Note><input id=g>")).await;
            visit.refuses(code, "browser_fill_input", visit.at("Note", json!({"value": value, "timeout_ms": 200})).await).await;
            assert_eq!(visit.script("f.value + g.value").await, "1");
        }
    }

    async fn a_mask_may_format_the_value(visit) {
        visit.show(r#"<input aria-label=Card oninput="value=value.replace(/\D/g,'').replace(/(....)(?=.)/g,'$1 ')">"#).await;
        assert_eq!(visit.fill("Card", "12345678").await["value"], "1234 5678");
    }

    async fn a_mask_may_not_change_the_meaning(visit) {
        for (code, given, kept) in [
            ("value_rejected", "12,50", "1250"), ("value_rejected", "C++", "C"), ("value_rejected", "a.b@c", "abc"),
            ("value_rejected", "1250", "$12.50"), ("value_rejected", "-5", "5"),
            ("", "1234.5", "$1,234.50"), ("", "555", "+1 555"), ("", "1,000", "1000"), ("", "(555) 010-2030", "5550102030"),
            ("", "04032026", "04/03/2026"), ("", "04032026", "04.03.2026"), ("", "ab12 3cd", "AB123CD"), ("", "0123456", "012-3456"),
        ] {
            visit.show(&format!("<input aria-label=Note oninput=\"value='{kept}'\">")).await;
            let reply = visit.attempt("browser_fill_input", visit.at("Note", json!({"value": given})).await).await;
            assert_eq!(reply.code, code, "{given} as {kept}");
        }
    }

    async fn a_value_that_the_page_takes_back_is_rejected(visit) {
        for handler in ["outerHTML='<input aria-label=Note value=old>'", "fetch('/ask').then(() => value = 'old')"] {
            visit.show(&format!("<input aria-label=Note value=old oninput=\"{handler}\">")).await;
            visit.refuses("value_rejected", "browser_fill_input", visit.at("Note", json!({"value": "new"})).await).await;
        }
        visit.show("<select aria-label=Plan onchange=\"fetch('/ask').then(() => value = 'A')\"><option>A<option>B</select>").await;
        visit.refuses("value_rejected", "browser_select_option", visit.at("Plan", json!({"values": ["B"]})).await).await;
        visit.show("<input aria-label=Note value=same oninput=fetch('/ask')>").await;
        visit.fill("Note", "same").await;
    }

    async fn an_editor_that_ends_in_a_picture_or_a_rule_is_filled(visit) {
        for end in ["<hr>", "<img width=9 height=9 src=data:,>", "<div contenteditable=false>Widget</div>"] {
            visit.show(&format!("<div contenteditable aria-label=Note><p>old</p>{end}</div>")).await;
            assert_eq!(visit.fill("Note", "new").await["value"], "new");
        }
    }

    async fn typing_fails_if_the_field_ignores_a_key(visit) {
        visit.show("<input aria-label=Note maxlength=2>").await;
        let typed = json!({"element_ref": visit.find("Note").await, "text": "abc"});
        let refusal = visit.refuses("value_rejected", "browser_type_text", typed).await;
        assert!(refusal.contains("ignored 1"), "{refusal}");
    }

    async fn a_mixed_box_ends_as_asked(visit) {
        for checked in [true, false] {
            visit.show("<input id=c type=checkbox aria-label=All><script>c.indeterminate = true</script>").await;
            visit.on("All", "check", json!({"checked": checked})).await;
            assert_eq!(visit.script("[c.checked, c.indeterminate]").await, json!([checked, false]));
        }
    }

    async fn a_filled_field_announces_its_change(visit) {
        visit.show("<input aria-label=Note onchange=report(value)><button>Next</button>").await;
        visit.fill("Note", "a").await;
        visit.click("Next").await;
        visit.site.expect(&["a"]).await;
    }

    async fn options_are_chosen_by_label_or_value(visit) {
        visit.show("<select multiple aria-label=Plan onchange='report([...selectedOptions].map(o=>o.value))'><option value=1>Free<optgroup label=Paid><option value=2>Pro<option disabled>Gold</select>").await;
        visit.on("Plan", "select_option", json!({"values": ["1", "Pro"]})).await;
        visit.site.expect(&["1,2"]).await;
        let choose = async |value| visit.at("Plan", json!({"values": [value], "timeout_ms": 0})).await;
        assert!(visit.refuses("option_not_found", "browser_select_option", choose("Tin").await).await.contains("Free"));
        visit.refuses("element_disabled", "browser_select_option", choose("Gold").await).await;
    }

    async fn a_choice_may_navigate(visit) {
        let next = visit.site.page("Arrived");
        visit.show(&format!("<select aria-label=Go onchange=location='{next}'><option>A<option>B</select>")).await;
        assert_eq!(visit.on("Go", "select_option", json!({"values": ["B"]})).await["url"], next);
    }

    async fn check_sets_and_never_toggles(visit) {
        for control in [
            "<label><input type=checkbox onchange=report(checked)> Agree</label>",
            "<input id=c type=checkbox hidden onchange=report(checked)><label for=c>Agree</label>",
            "<label><input type=checkbox style=position:absolute;left:-9999px onchange=report(checked)><a href=/terms>Agree</a><span style=padding:9px></span></label>",
            "<div role=switch aria-checked=false onclick=report(ariaChecked=ariaChecked!='true')>Agree</div>",
        ] {
            visit.show(control).await;
            for changed in [true, false] {
                assert_eq!(visit.on("Agree", "check", json!({"checked": true})).await["changed"], changed);
            }
            visit.site.expect(&["true"]).await;
        }
        visit.show("<label><input type=checkbox onclick='return false'> Agree</label>").await;
        visit.refuses("value_rejected", "browser_check", visit.at("Agree", json!({"timeout_ms": 200})).await).await;
    }

    async fn keys_go_to_the_focus_in_any_frame(visit) {
        visit.show(&visit.foreign_frame("<form onsubmit='report(q.value);return false'><input name=q aria-label=Note value=old></form>", "")).await;
        visit.on("Note", "focus", json!({})).await;
        visit.call("browser_press_key", json!({"key": "Control+a"})).await;
        visit.call("browser_type_text", json!({"text": "Né w!"})).await;
        visit.call("browser_press_key", json!({"key": "Backspace"})).await;
        visit.call("browser_press_key", json!({"key": "Enter"})).await;
        visit.site.expect(&["Né w"]).await;
    }

    async fn typing_follows_a_code_across_boxes(visit) {
        visit.show(&format!("<form id=f oninput=event.target.nextSibling?.focus()><input aria-label=Code maxlength=1>{}</form>", "<input maxlength=1>".repeat(3))).await;
        visit.on("Code", "type_text", json!({"text": "4821"})).await;
        assert_eq!(visit.script("[...f].map(box => box.value).join()").await, "4,8,2,1");
    }

    async fn steps_stop_at_the_first_failure(visit) {
        visit.show(&format!("<input id=f>{SAVE}")).await;
        let fill = |selector| json!({"tool": "ogma_browser_fill_input", "arguments": {"selector": selector, "value": "a", "timeout_ms": 0}});
        let save = json!({"tool": "ogma_browser_click", "arguments": {"selector": "button"}});
        visit.refuses("element_not_found", "browser_steps", json!({"steps": [fill("#g"), save]})).await;
        assert_eq!(visit.call("browser_steps", json!({"steps": [fill("#f"), save]})).await["completed"], 2);
        visit.site.expect(&["a"]).await;
    }
}
