//! Starts jobs under the shim.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Instant;

use cuexit_calls::apis;
use cuexit_calls::settings::{
    self, DRIVER_VAR, FAULTS_VAR, FRESH_VAR, NOTES_VAR, SIM_VAR, SOCKET_VAR,
};
use cuexit_check::Options;

use crate::keeper::Keeper;
use crate::logs::Logs;
use crate::output::Output;
use crate::spawn::{Child, Setup};
use crate::supervise::Watch;
use crate::{
    Backend, Error, Job, Mode, Observer, Outcome, Payload, Run, destructors, files, signals, spawn,
};

pub struct Lab {
    pub backend: Backend,
    folder: PathBuf,
    keeper: Keeper,
}

impl Lab {
    /// Where in the payload the stand-ins for libraries are.
    const STAND_INS: &str = "sim";

    /// From here on this process catches the signals that would end it, and adopts orphans.
    pub fn open(backend: Backend, payload: &Payload) -> Result<Lab, Error> {
        signals::listen()?;
        nix::sys::prctl::set_child_subreaper(true)?;
        let folder = files::install(payload)?;
        let keeper = Keeper::start(settings::lab_folder(&folder, std::process::id()))?;
        Ok(Lab { backend, folder, keeper })
    }

    /// A new folder, which is removed even if cuexit is killed.
    pub fn scratch(&self) -> Result<tempfile::TempDir, Error> {
        Ok(tempfile::tempdir_in(&self.keeper.folder)?)
    }

    /// The private folder that holds the payload. Builds that link to the shim are kept there too.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Kills what isolated jobs left behind outside their process groups. No job may be running.
    pub fn kill_orphans(&self) {
        spawn::kill_all_children(&self.keeper);
    }

    pub fn run(&self, job: &Job, observer: &mut dyn Observer) -> Result<Run, Error> {
        let options = Options {
            has_destructor: Some(destructors::has_destructor),
            is_destructors_abort: Some(destructors::is_destructors_abort),
            ..job.options
        };
        let (start, logs) = (Instant::now(), Logs::listen(options, &self.keeper.folder)?);
        let mut setup = Setup {
            own_group: true,
            dies_with_parent: false,
            core_dumps: job.core_dumps,
            directory: job.directory.clone(),
            redirect: None,
        };
        let (mut output, mut feed) = (Output::default(), None);
        match &job.mode {
            Mode::Isolated { input } => {
                let (stdin, pipe);
                (stdin, feed) = input.open()?;
                (output, pipe) = Output::capture()?;
                (setup.dies_with_parent, setup.redirect) = (true, Some((stdin, pipe)));
            }
            // Sharing the group gives the program the terminal, Ctrl-C and Ctrl-Z as usual. With no
            // terminal, a group of its own keeps a signal to cuexit's from reaching it twice.
            Mode::Attached => setup.own_group = File::open("/dev/tty").is_err(),
        }
        let child = Child::spawn(&job.command, self.environment(job, &logs), setup)?;
        let drains = job.faults.is_some() && self.backend != Backend::Sim;
        let is_attached = matches!(job.mode, Mode::Attached);
        let (keeper, group) = (&self.keeper, child.pid);
        let (verdict, cut_short, has_mentioned_wait) = Default::default();
        let mut watch = Watch {
            job,
            child,
            logs,
            output,
            feed,
            keeper,
            observer,
            start,
            drains,
            verdict,
            cut_short,
            has_mentioned_wait,
        };
        let _kept = (!is_attached).then(|| keeper.keep(group));
        let outcome = watch.until_done()?;
        let (left_running, cut_short) = (watch.left_running().len(), watch.cut_short);
        let unfinished = (is_attached && cut_short > 0).then(|| Run::LEFT_AT_WORK.into());
        let lost = watch.logs.notes.lost().or(unfinished);
        let processes = watch.logs.into_reports(outcome != Outcome::Exited(0), watch.observer);
        let mut run = Run {
            command: job.command.clone(),
            outcome,
            processes,
            output: watch.output.into_text(),
            elapsed: start.elapsed(),
            left_running,
            cut_short,
            lost,
            never_fired: Vec::new(),
        };
        let faults = job.faults.iter().flatten().enumerate();
        let missed = faults.filter(|(index, _)| run.injections().all(|(fired, _)| fired != index));
        run.never_fired = missed.map(|(_, fault)| *fault).collect();
        Ok(run)
    }

    fn environment(&self, job: &Job, logs: &Logs) -> BTreeMap<OsString, OsString> {
        let mut env: BTreeMap<_, _> = std::env::vars_os().chain(job.env.iter().cloned()).collect();
        let mut prepend = |name: &str, first: OsString| {
            let value = env.entry(name.into()).or_default();
            *value =
                if value.is_empty() { first } else { [first, value.clone()].join(":".as_ref()) };
        };
        // The preload beats an RPATH, and the search path serves `dlopen("libcuda.so")`.
        if self.backend == Backend::Sim {
            let stand_ins = self.folder.join(Lab::STAND_INS);
            for library in apis::libraries().flat_map(|api| api.libraries.iter().rev()) {
                prepend("LD_PRELOAD", stand_ins.join(library).into());
            }
            prepend("LD_LIBRARY_PATH", stand_ins.into());
        }
        prepend("LD_PRELOAD", self.folder.join("libcuda.so.1").into());
        prepend("LD_LIBRARY_PATH", self.folder.clone().into());
        // AddressSanitizer would refuse to start behind another preload.
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0".into());
        let driver = if let Backend::Gpu { driver } = &self.backend {
            driver.into()
        } else {
            OsString::new()
        };
        env.insert(DRIVER_VAR.into(), driver);
        match &job.faults {
            Some(faults) => env.insert(
                FAULTS_VAR.into(),
                faults.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ").into(),
            ),
            None => env.remove(&OsString::from(FAULTS_VAR)),
        };
        match job.reuses_addresses {
            true => env.remove(&OsString::from(FRESH_VAR)),
            false => env.insert(FRESH_VAR.into(), "1".into()),
        };
        env.insert(NOTES_VAR.into(), logs.notes.start.clone().into());
        env.insert(SIM_VAR.into(), job.sim.to_string().into());
        env.insert(SOCKET_VAR.into(), logs.socket_name.clone().into());
        env
    }
}
