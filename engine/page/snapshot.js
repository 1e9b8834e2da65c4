// Reads the document as a person meets it: what can be seen, and what can be operated.

/** Containers that get an id so that a snapshot can be narrowed to them. */
const SUBTREE_ROLES = wordSet("dialog alertdialog table grid treegrid main tabpanel menu tree");
/** A listener around more controls than this is there for them. */
const CARD_CONTROLS = 6;
/** Positions are noted for this many controls, so that acting on them need not wait for a frame. */
const MEASURED_CONTROLS = 300;
/** `content-visibility` has no effect on boxes of these kinds. */
const NEVER_SEALED = wordSet("inline table-row");
const FULLY_SHOWN = { opacityProperty: true, visibilityProperty: true };

/**
 * What an element passes down to its content.
 * @typedef {object} Setting
 * @property {Flow} flow Where content goes.
 * @property {Item | null} item The item that this element opened.
 * @property {Identity | null} identity Set if that item may get an id.
 * @property {number} idsBefore
 * @property {boolean} block
 * @property {boolean} showsText Its text is shown.
 * @property {Hiding} hiding
 * @property {boolean} clips Its content does not show outside its box.
 * @property {string} cursor
 * @property {boolean} unannounced Under aria-hidden.
 * @property {boolean} labelling In a label whose text is its field's name.
 * @property {boolean} inControl
 * @property {boolean} delegating It listens, perhaps on behalf of its items.
 * @property {boolean} disabled
 */

class Reader {
  focused = deepActiveElement();
  ids = 0;
  /** Something lies over the content under aria-hidden, as a modal's backdrop does. */
  backdrop = false;
  /** @type {Set<Element>} */
  proxied = new Set();
  /** The items that the arrow keys are on. @type {Set<Element | null>} */
  active = new Set([this.focused && inherited(this.focused, "ariaActiveDescendantElement")]);
  hasEditors = queryAll(document, `${EDITOR_FRAMES}, .xterm`).length > 0;

  /**
   * @param {Element} element
   * @param {Setting} outer
   * @returns {Setting | null}
   */
  enter(element, outer) {
    const tag = dom.tag(element);
    const style = getComputedStyle(element);
    const { display } = style;
    if (UNRENDERED_TAGS.has(tag) || (display === "none" && tag !== "area")) return null;
    const marked = dom.hasAttrs(element);
    if (marked && this.readEditorPart(element, tag, outer)) return null;
    // Each read of a style is slow, and this one call rules out most ways of being hidden.
    const plain = !outer.hiding && dom.rendered(element, FULLY_SHOWN);
    const clips = style.overflowX !== "visible";
    const hiding = plain && !clips ? "" : hidingOf(element, style, outer.hiding);
    const shown = plain || style.visibility === "visible";
    const unannounced =
      outer.unannounced || (marked && dom.attr(element, "aria-hidden") === "true");
    /** @type {Setting} */
    const setting = {
      flow: outer.flow,
      item: null,
      identity: null,
      idsBefore: this.ids,
      block: !display.startsWith("inline") && !isInline(display),
      showsText: shown && !hiding && !unannounced && !(marked && style.fontSize === "0px"),
      hiding,
      clips,
      cursor: style.cursor,
      unannounced,
      labelling: outer.labelling,
      inControl: outer.inControl,
      delegating: outer.delegating && tag === "tbody",
      disabled: outer.disabled || (marked && disablesContent(element)),
    };
    if (setting.block || tag === "br") outer.flow.push(null);
    else if (!isInline(display)) outer.flow.push(" ");
    const root = shadowOf(element);
    if (root) watchPasswords(root);
    if (shown && !hiding.startsWith("clipped")) this.open(element, style, setting, outer);
    const sealed =
      OPAQUE_TAGS.has(tag) ||
      setting.item?.role === "iframe" ||
      (!NEVER_SEALED.has(display) && style.contentVisibility === "hidden");
    if (
      !sealed &&
      !(setting.item?.role === "textbox" && (isEditable(element) || hasEditContext(element)))
    ) {
      const text = soleText(element);
      if (text === null) return setting;
      this.text(text, setting);
    }
    this.leave(element, setting, outer);
    return null;
  }

  /**
   * An editor gets one line, where its input is. Says whether the element is dealt with.
   * @param {Element} element
   * @param {string} tag
   * @param {Setting} outer
   */
  readEditorPart(element, tag, outer) {
    if (tag !== "div" && tag !== "textarea") return false;
    if (
      this.hasEditors &&
      dom.matches(element, EDITOR_DRAWING) &&
      element.closest(`${EDITOR_FRAMES}, .xterm`)
    )
      return true;
    const frame = editorFrame(element);
    if (!frame || outer.unannounced || !isVisible(frame)) return false;
    const identity = identify(element, false);
    const states = statesOf(element, identity.role, outer.disabled);
    if (hasLinesOutOfView(frame)) states.push("scrollable");
    if (element === this.focused) states.push("focused");
    outer.flow.push({
      ...itemFor(element, identity, states),
      id: this.assignId(element, identity),
    });
    return true;
  }

  /**
   * @param {string} text
   * @param {Setting} outer
   */
  text(text, outer) {
    if (outer.showsText && !outer.labelling) outer.flow.push(text);
  }

  /**
   * Starts an item for the element, if it may deserve one.
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   * @param {Setting} setting
   * @param {Setting} outer
   */
  open(element, style, setting, outer) {
    if (element instanceof HTMLLabelElement && !setting.unannounced)
      this.openLabel(element, setting);
    const role = roleOf(element);
    const control = CONTROL_ROLES.has(role);
    const listens = !control && respondsToPointer(element, setting.cursor, outer.cursor);
    const custom =
      canBeCustomControl(role) &&
      (outer.inControl || outer.labelling
        ? listens && hasPointerHandler(element)
        : listens || isPickable(element, role) || (outer.delegating && isDelegatedItem(element)));
    setting.delegating ||= listens;
    const scrollable =
      setting.clips && !OPAQUE_TAGS.has(dom.tag(element)) && isScrollable(element, style);
    if (role === "generic" && !custom && !scrollable && !dom.has(element, "aria-label")) return;
    if (setting.hiding && !control) return;
    if (
      setting.unannounced &&
      !((control || custom || role === "iframe") && this.isWithinReach(element))
    )
      return;
    if (element instanceof HTMLAreaElement && !areaBoxes(element).length) return;

    const identity = identify(element, custom, role);
    const states = statesOf(element, role, setting.disabled);
    if (custom && setting.disabled) states.push("disabled");
    if (scrollable) states.push("scrollable");
    if ((control || custom) && isDraggable(element, setting.cursor, outer.cursor))
      states.push("draggable");
    if (element === this.focused && !(isPageRoot(element) && !control)) states.push("focused");
    if (this.active.has(element)) states.push("active");
    if (dom.has(element, "aria-activedescendant"))
      this.active.add(inherited(element, "ariaActiveDescendantElement"));
    setting.item = itemFor(element, identity, states);
    setting.flow = [];
    setting.inControl ||= control && NAMED_BY_CONTENT.has(role);
    setting.labelling &&= !control;
    if (control || custom || scrollable || SUBTREE_ROLES.has(role) || isSurface(element))
      setting.identity = identity;
  }

  /**
   * A label's text is left to its field. A field that is not rendered at all is shown where its
   * label is.
   * @param {HTMLLabelElement} label
   * @param {Setting} setting
   */
  openLabel(label, setting) {
    const { control } = label;
    if (!control || !CONTROL_ROLES.has(roleOf(control))) return;
    if (!dom.rendered(control, { visibilityProperty: true })) {
      if (!isOperatedByLabel(control) || this.proxied.has(control) || !setting.showsText) return;
      this.proxied.add(control);
      const identity = identify(control, false);
      const item = itemFor(control, identity, statesOf(control, identity.role, setting.disabled));
      item.id = this.assignId(control, identity);
      setting.flow.push(item);
    }
    setting.labelling = !["aria-label", "aria-labelledby", "aria-hidden"].some((name) =>
      dom.has(control, name),
    );
  }

  /**
   * aria-hidden hides nothing from the eye, so a control under it stays if a person could click it.
   * @param {Element} element
   */
  isWithinReach(element) {
    const box = dom.rect(element);
    if (dom.attr(element, "tabindex") === "-1" || !hasArea(box) || this.backdrop) return false;
    const { x, y } = centreOf(box);
    if (x < 0 || x >= innerWidth) return false;
    const hit = elementAt({ x, y });
    if (!hit || selfAndAncestors(hit).includes(element)) return true;
    this.backdrop = !selfAndAncestors(element).includes(hit) && fillsWindow(hit);
    return false;
  }

  /**
   * @param {Element} element
   * @param {Setting} setting
   * @param {Setting} outer
   */
  leave(element, setting, outer) {
    const { item, identity } = setting;
    if (item) {
      const content = mergeFlow(setting.flow);
      const idsInside = this.ids - setting.idsBefore;
      if (identity?.custom && !deservesId(element, item, content, idsInside)) {
        item.role = roleOf(element);
        item.name = nameOf(element, item.role);
        if (item.states?.includes("scrollable"))
          item.id = this.assignId(element, identify(element, false));
      } else if (identity) {
        item.id = this.assignId(element, identity);
      }
      if (item.role === "generic" && (item.id || (item.name && (content.length > 1 || idsInside))))
        item.role = "group";
      else if (item.role === "generic" && item.name && !content.length) item.role = "text";
      const summarised =
        NAMED_BY_CONTENT.has(item.role) ||
        Boolean(item.value) ||
        Boolean(item.id && identity?.custom);
      // A row is rebuilt from its cells, so nothing in them is a repeat.
      const tabular = item.role === "row" || (CELL_ROLES.has(item.role) && !item.id);
      if (item.role === "generic") item.name = "";
      if (content.length)
        item.children = tabular ? content : withoutRepeats(item, content, summarised);
      for (const part of condense(item)) outer.flow.push(part);
    }
    if (setting.block) outer.flow.push(null);
  }

  /**
   * @param {Element} element
   * @param {Identity} identity
   */
  assignId(element, identity) {
    if (this.ids++ < MEASURED_CONTROLS) notePosition(element);
    return refFor(element, identity).id;
  }
}

/**
 * @param {Element} element
 * @param {Identity} identity
 * @param {string[]} states
 * @returns {Item}
 */
function itemFor(element, { role, name }, states) {
  const valued =
    VALUE_ROLES.has(role) || RANGE_ROLES.has(role) || element instanceof HTMLInputElement;
  const value = valued && !isPassword(element) ? fieldValue(element, role) : "";
  const hint = valued && !value && !states.includes("filled") ? placeholderOf(element) : "";
  return {
    role,
    name,
    value,
    states,
    url: role === "link" ? linkTarget(element) : "",
    frame: role === "iframe" ? frameIds.get(element) : undefined,
    children:
      element instanceof HTMLSelectElement
        ? optionItems(element)
        : hint && hint !== name
          ? [textItem(hint)]
          : [],
  };
}

/**
 * @param {HTMLSelectElement} select
 * @returns {Item[]}
 */
function optionItems(select) {
  return offeredOptions(select).map((option) => ({
    role: "option",
    name: collapseSpace(option.label),
    states: [
      ...(option.selected ? ["selected"] : []),
      ...(isOptionDisabled(option) ? ["disabled"] : []),
    ],
    children: [],
  }));
}

/**
 * A cell or row that a grid lets one choose, like a day in a calendar.
 * @param {Element} element
 * @param {string} role
 */
function isPickable(element, role) {
  if (role !== "gridcell" && role !== "row") return false;
  return dom.has(element, "aria-selected") || dom.has(element, "tabindex");
}

/**
 * Something that takes input at a position, though the DOM cannot say what it does with it.
 * @param {Element} element
 */
function isSurface(element) {
  return element instanceof HTMLCanvasElement || element instanceof HTMLMediaElement;
}

/**
 * Whether a custom control is one, rather than a wrapper that listens for what it holds.
 * @param {Element} element
 * @param {Item} item
 * @param {Item[]} content
 * @param {number} idsInside
 */
function deservesId(element, item, content, idsInside) {
  if (!content.length) return hasArea(dom.rect(element));
  if (item.states?.includes("draggable")) return true;
  if (idsInside && !item.name) return false;
  if (item.role === "row" || getComputedStyle(element).cursor === "pointer") return true;
  if (idsInside > CARD_CONTROLS || isAppRoot(element)) return false;
  if (item.states?.includes("scrollable")) return false;
  return content.length === 1 || !fillsWindow(element);
}

/** A JSON string, which crosses to the host several times faster than the object would. */
function takeSnapshot() {
  findHoverTriggers();
  forgetGuessedNames();
  const reader = new Reader();
  /** @type {Setting} */
  const page = {
    flow: [],
    item: null,
    identity: null,
    idsBefore: 0,
    block: true,
    showsText: true,
    hiding: "",
    clips: false,
    cursor: "auto",
    unannounced: false,
    labelling: false,
    inControl: false,
    delegating: false,
    disabled: false,
  };
  const root = rootElement();
  if (root) {
    walk(root, page, {
      enter: (element, outer) => reader.enter(element, outer),
      leave: (element, setting, outer) => reader.leave(element, setting, outer),
      text: (node, outer) => reader.text(node.data, outer),
    });
  }
  const { nodes, cut } = flatten(withoutRepeats(textItem(""), mergeFlow(page.flow), false));
  return JSON.stringify({
    url: location.href,
    title: inherited(document, "title").toWellFormed(),
    nodes,
    cut,
    is_pdf: inherited(document, "contentType") === "application/pdf",
  });
}
