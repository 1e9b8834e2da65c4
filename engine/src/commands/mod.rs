//! A handler for each command.

mod capture;
mod fields;
mod files;
mod mouse;
mod navigate;
mod read;
mod tabs;
mod traces;
mod wait;

use sakshi_journal::{Command, model::KeptAs};

use crate::{
    identity::{contexts, journey, takeover, variables},
    replay::{self, matrix},
    run::{Done, Run},
};

pub(crate) async fn perform(run: &Run, command: Command) -> Done {
    match command {
        Command::LaunchBrowser(it) => tabs::launch(run, it).await,
        Command::Recover(_) => tabs::recover(run).await,
        Command::GetTabs(_) => tabs::list(run).await,
        Command::NewTab(it) => tabs::open(run, it).await,
        Command::SelectTab(it) => tabs::select(run, it).await,
        Command::CloseTab(it) => tabs::close(run, it).await,
        Command::Navigate(it) => navigate::navigate(run, it).await,
        Command::Snapshot(it) => read::snapshot(run, it).await,
        Command::Screenshot(it) => capture::screenshot(run, it).await,
        Command::Click(it) => mouse::click(run, it).await,
        Command::Hover(it) => mouse::hover(run, it).await,
        Command::Scroll(it) => mouse::scroll(run, it).await,
        Command::Drag(it) => mouse::drag(run, it).await,
        Command::Fill(it) => fields::fill(run, it).await,
        Command::SelectOption(it) => fields::select(run, it).await,
        Command::Check(it) => fields::check(run, it).await,
        Command::PressKey(it) => fields::press_key(run, it).await,
        Command::TypeText(it) => fields::type_text(run, it).await,
        Command::Focus(it) => fields::focus(run, it).await,
        Command::WaitFor(it) => wait::condition(run, it).await,
        Command::WaitForPopup(it) => wait::popup(run, it).await,
        Command::DialogStatus(it) => wait::dialog_status(run, it),
        Command::HandleDialog(it) => wait::handle_dialog(run, it).await,
        Command::GetForms(it) => replay::form::list(run, it).await,
        Command::GetSource(it) => read::source(run, it).await,
        Command::ExecuteJs(it) => read::execute(run, it).await,
        Command::FileUpload(it) => files::upload(run, it).await,
        Command::DownloadWait(it) => files::download(run, it).await,
        Command::FormToReplay(it) => replay::form::to_session(run, it).await,
        Command::HistoryToReplay(it) => replay::from_history(run, it).await,
        Command::PreviewReplay(it) => replay::preview(run, it).await,
        Command::SendReplay(it) => replay::send(run, it).await,
        Command::MultipartUpload(it) => replay::multipart::upload(run, it).await,
        Command::Matrix(it) => matrix::test(run, it).await,
        Command::ContextCreate(it) => contexts::create(run, it).await,
        Command::ContextClose(it) => contexts::close(run, it).await,
        Command::SetVariable(it) => variables::set(run, it).await,
        Command::StateCapture(it) => {
            contexts::capture(run, it.name, it.context_id, it.tab_id, KeptAs::State).await
        }
        Command::ProfileCapture(it) => {
            contexts::capture(run, it.name, it.context_id, it.tab_id, KeptAs::Profile).await
        }
        Command::StateApply(it) => contexts::apply_state(run, it).await,
        Command::ProfileApply(it) => contexts::apply_profile(run, it).await,
        Command::JourneyRecord(it) => journey::record(run, it).await,
        Command::JourneyEnsure(it) => journey::ensure(run, it).await,
        Command::JourneyResume(it) => journey::resume(run, it).await,
        Command::TakeoverStart(it) => takeover::start(run, it),
        Command::TakeoverComplete(it) => takeover::complete(run, it),
        Command::TraceStart(it) => traces::start(run, it).await,
        Command::TraceNote(it) => traces::note(run, it).await,
        Command::TraceStop(it) => traces::stop(run, it).await,
        Command::TraceExport(it) => traces::export(run, it).await,
        Command::SnapshotSave(it) => traces::name_snapshot(run, it).await,
    }
}
