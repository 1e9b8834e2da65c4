//! A handler for each command, and the state that the handlers share.

mod access;
mod active_tab;
mod call;
mod capture;
mod codes;
mod contexts;
mod dialogs;
mod downloads;
mod drag;
mod emulate;
mod fields;
mod findings;
mod forms;
mod journey;
mod keys;
mod launch;
mod mouse;
mod navigate;
mod popups;
mod read;
mod requests;
mod resend;
mod server;
mod tabs;
mod takeover;
mod traces;
mod uploads;
mod variables;
mod wait;

pub(crate) use call::{Call, HandlerResult};
pub(crate) use journey::{MappedJourney, mapped_journey};
pub(crate) use server::ServerState;

use sakshi_journal::Command;

async fn dispatch(call: &Call, command: Command) -> HandlerResult {
    match command {
        Command::LaunchBrowser(arguments) => launch::launch(call, arguments).await,
        Command::Recover(_) => launch::recover(call).await,
        Command::GetTabs(_) => tabs::list(call).await,
        Command::NewTab(arguments) => tabs::open(call, arguments).await,
        Command::SelectTab(arguments) => tabs::select(call, arguments).await,
        Command::CloseTab(arguments) => tabs::close(call, arguments).await,
        Command::Navigate(arguments) => navigate::navigate(call, arguments).await,
        Command::Snapshot(arguments) => read::snapshot(call, arguments).await,
        Command::Screenshot(arguments) => capture::screenshot(call, arguments).await,
        Command::Click(arguments) => mouse::click(call, arguments).await,
        Command::Hover(arguments) => mouse::hover(call, arguments).await,
        Command::Scroll(arguments) => mouse::scroll(call, arguments).await,
        Command::Drag(arguments) => drag::drag(call, arguments).await,
        Command::Emulate(arguments) => emulate::emulate(call, arguments).await,
        Command::Fill(arguments) => fields::fill(call, arguments).await,
        Command::SelectOption(arguments) => fields::select(call, arguments).await,
        Command::Check(arguments) => fields::check(call, arguments).await,
        Command::PressKey(arguments) => keys::press_key(call, arguments).await,
        Command::TypeText(arguments) => keys::type_text(call, arguments).await,
        Command::Focus(arguments) => keys::focus(call, arguments).await,
        Command::WaitFor(arguments) => wait::condition(call, arguments).await,
        Command::WaitForPopup(arguments) => popups::wait(call, arguments).await,
        Command::DialogStatus(arguments) => dialogs::dialog_status(call, arguments),
        Command::HandleDialog(arguments) => dialogs::handle_dialog(call, arguments).await,
        Command::GetForms(arguments) => forms::list(call, arguments).await,
        Command::GetSource(arguments) => read::source(call, arguments).await,
        Command::ExecuteJs(arguments) => read::execute(call, arguments).await,
        Command::FileUpload(arguments) => uploads::upload(call, arguments).await,
        Command::DownloadWait(arguments) => downloads::wait(call, arguments).await,
        Command::FormToReplay(arguments) => forms::to_session(call, arguments).await,
        Command::HistoryToReplay(arguments) => resend::from_history(call, arguments).await,
        Command::PreviewReplay(arguments) => resend::preview(call, arguments).await,
        Command::SendReplay(arguments) => resend::send(call, arguments).await,
        Command::MultipartUpload(arguments) => resend::upload(call, arguments).await,
        Command::HttpRequest(arguments) => requests::http_request(call, arguments).await,
        Command::SendSocketMessage(arguments) => requests::socket_message(call, arguments).await,
        Command::Matrix(arguments) => access::matrix(call, arguments).await,
        Command::Review(arguments) => access::review(call, arguments).await,
        Command::Retest(arguments) => access::retest(call, arguments).await,
        Command::CreateFinding(arguments) => findings::create(call, arguments).await,
        Command::UpdateFinding(arguments) => findings::update(call, arguments).await,
        Command::MarkUndone(arguments) => findings::mark_undone(call, arguments).await,
        Command::ContextCreate(arguments) => contexts::create(call, arguments).await,
        Command::ContextClose(arguments) => contexts::close(call, arguments).await,
        Command::SetVariable(arguments) => variables::set(call, arguments).await,
        Command::StateCapture(arguments) => contexts::capture_state(call, arguments).await,
        Command::ProfileCapture(arguments) => contexts::capture_profile(call, arguments).await,
        Command::StateApply(arguments) => contexts::apply_state(call, arguments).await,
        Command::ProfileApply(arguments) => contexts::apply_profile(call, arguments).await,
        Command::JourneyRecord(arguments) => journey::record(call, arguments).await,
        Command::JourneyEnsure(arguments) => journey::ensure(call, arguments).await,
        Command::JourneyResume(arguments) => journey::resume(call, arguments).await,
        Command::TakeoverStart(arguments) => takeover::start(call, arguments),
        Command::TakeoverComplete(arguments) => takeover::complete(call, arguments).await,
        Command::TraceStart(arguments) => traces::start(call, arguments).await,
        Command::TraceNote(arguments) => traces::note(call, arguments).await,
        Command::TraceStop(arguments) => traces::stop(call, arguments).await,
        Command::TraceExport(arguments) => traces::export(call, arguments).await,
        Command::SnapshotSave(arguments) => traces::name_snapshot(call, arguments).await,
    }
}
