//! A whole cluster on loopback.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Map, Value, json};

use crate::security::Token;
use crate::{Client, Settings, daemon};

/// Where Debian and its like keep ZooKeeper.
const SYSTEM_JAR: &str = "/usr/share/java/zookeeper.jar";
/// It also marks a folder as a dev-cluster's.
const DAEMONS_CONFIG: &str = "daemons.yaml";
const START_PATIENCE: Duration = Duration::from_secs(120);
const STOP_PATIENCE: Duration = Duration::from_secs(5);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

/// A free port for a server that is about to start. For a minute after a connection that this end has closed, the kernel
/// gives the port to nobody who does not ask for it by number.
pub fn reserve_port(host: IpAddr) -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind((host, 0))?;
    let _other_end = TcpStream::connect(listener.local_addr()?)?;
    drop(listener.accept()?);
    listener.local_addr()
}

/// One process of it, which ends when this is dropped.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    /// Through `setpriv`, the kernel ends it with the calling thread, even if that is killed.
    fn start(program: impl Into<OsString>, arguments: Vec<OsString>, log: PathBuf) -> anyhow::Result<Self> {
        let (file, mut command) =
            (File::options().append(true).create(true).mode(0o600).open(&log)?, Command::new("setpriv"));
        command.args(["--pdeathsig", "TERM", "--"]).arg(program.into()).args(arguments);
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        Ok(Self { child: child.context("setpriv, of util-linux")?, log })
    }

    /// Starts a ZooKeeper of `$ZOOKEEPER_HOME` or of the system, with its data in `folder`.
    pub fn zookeeper(folder: &Path, address: SocketAddr) -> anyhow::Result<Self> {
        let class_path = match std::env::var_os("ZOOKEEPER_HOME") {
            Some(home) => Path::new(&home).join("lib/*"),
            None if Path::new(SYSTEM_JAR).exists() => SYSTEM_JAR.into(),
            None => bail!(
                "ZooKeeper is not installed; install the package `zookeeper`, set ZOOKEEPER_HOME, or name a running one with storm.zookeeper.servers"
            ),
        };
        let (config, (host, port)) = (folder.join("zoo.cfg"), (address.ip(), address.port()));
        daemon::private_folder(folder)?;
        let limits = "tickTime=200\nmaxSessionTimeout=600000\nmaxClientCnxns=0\nadmin.enableServer=false\npreAllocSize=1024\nautopurge.purgeInterval=1";
        fs::write(
            &config,
            format!("dataDir={}\nclientPortAddress={host}\nclientPort={port}\n{limits}\n", folder.display()),
        )?;
        let options =
            ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp"].map(OsString::from);
        let main = [class_path.into(), "org.apache.zookeeper.server.ZooKeeperServerMain".into(), config.into()];
        Self::start("java", [&options[..], &main].concat(), folder.with_extension("log"))
    }

    /// Its process.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn check(&mut self) -> anyhow::Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        bail!("{} ends with `{}` ({status})", self.log.display(), log.lines().next_back().unwrap_or_default())
    }

    fn ask_to_stop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let deadline = Instant::now() + STOP_PATIENCE;
        self.ask_to_stop();
        while self.child.try_wait().is_ok_and(|status| status.is_none()) && Instant::now() < deadline {
            std::thread::sleep(LOOK_INTERVAL);
        }
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// One that is ready. Dropping it stops all its processes.
pub struct Cluster {
    /// In the order in which they stop.
    daemons: Vec<Daemon>,
    supervisors: usize,
    /// The file that clients pass as `--config`.
    pub config: PathBuf,
    /// The line that has its link.
    pub dashboard: String,
    _lock: File,
}

impl Cluster {
    /// `conf` is passed on to every daemon. It returns `None` if it `is_cancelled` before it is ready.
    pub fn start(
        folder: &Path,
        supervisors: usize,
        mut conf: Map<String, Value>,
        mut is_cancelled: impl FnMut() -> bool,
    ) -> anyhow::Result<Option<Self>> {
        let foreign = ["gale.yaml", "zookeeper"].map(|name| folder.join(name)).into_iter().find(|path| path.exists());
        if let Some(path) = foreign.filter(|_| !folder.join(DAEMONS_CONFIG).exists()) {
            bail!("{} is not a dev-cluster's, and would be replaced; choose another --dir", path.display());
        }
        let (folder, _lock) = daemon::claim_folder(folder.to_owned())?;
        File::create(folder.join(DAEMONS_CONFIG))?;
        let mut cluster = Self {
            daemons: Vec::new(),
            supervisors: 0,
            config: folder.join("gale.yaml"),
            dashboard: String::new(),
            _lock,
        };
        let ui_log = folder.join("ui.log");
        _ = (fs::remove_file(&cluster.config), fs::remove_file(&ui_log));
        let [zookeeper, nimbus, ui] = [(); 3].map(|()| reserve_port(Ipv4Addr::LOCALHOST.into()));
        if !conf.contains_key("storm.zookeeper.servers") {
            let (address, data) = (zookeeper?, folder.join("zookeeper"));
            // The sessions of the last run would hold this one up until they expire.
            _ = fs::remove_dir_all(&data);
            cluster.daemons.push(Daemon::zookeeper(&data, address)?);
            conf.extend([
                ("storm.zookeeper.servers".into(), json!([address.ip()])),
                ("storm.zookeeper.port".into(), address.port().into()),
            ]);
        }
        conf.entry("gale.nimbus.port").or_insert(nimbus?.port().into());
        conf.entry("ui.port").or_insert(ui?.port().into());
        if !conf.contains_key("gale.tls.dir") {
            conf.entry("gale.token.file").or_insert(json!(folder.join("token")));
        }
        let (settings, pending) = (<Settings as serde::Deserialize>::deserialize(&conf)?, folder.join(DAEMONS_CONFIG));
        Token::create_if_missing(&settings.token_path())?;
        fs::write(&pending, String::from_iter(conf.iter().map(|(key, value)| format!("{key}: {value}\n"))))?;
        // They share one machine, so they are alike.
        let speed = settings.speed.unwrap_or(1.0);
        let memory_mb =
            settings.memory_mb.unwrap_or_else(|| (gale_hw::memory_mb() / supervisors.max(1) as f64).floor());
        for (verb, name) in ["nimbus", "ui"]
            .map(|verb| (verb, verb.to_owned()))
            .into_iter()
            .chain((1..=supervisors).map(|number| ("supervisor", format!("node{number}"))))
        {
            let own = [
                ("storm.local.dir", json!(folder.join(&name))),
                ("gale.node.name", json!(name)),
                ("gale.node.speed", json!(speed)),
                ("supervisor.memory.capacity.mb", json!(memory_mb)),
            ];
            let own = own.into_iter().flat_map(|(key, value)| ["-c".into(), format!("{key}={value}").into()]);
            let arguments = [verb.into(), "--config".into(), pending.clone().into()].into_iter().chain(own).collect();
            cluster
                .daemons
                .insert(0, Daemon::start(std::env::current_exe()?, arguments, folder.join(format!("{name}.log")))?);
            cluster.supervisors += usize::from(verb == "supervisor");
        }
        let (client, start) = (Client::new(&settings)?.impatient(), Instant::now());
        while cluster.dashboard.is_empty() || !client.list().is_ok_and(|view| view.nodes.len() >= supervisors) {
            cluster.dashboard = fs::read_to_string(&ui_log)?
                .split_inclusive('\n')
                .find_map(|line| line.strip_suffix('\n').filter(|line| line.contains("?token=")))
                .unwrap_or_default()
                .to_owned();
            cluster.daemons.iter_mut().try_for_each(Daemon::check)?;
            anyhow::ensure!(
                start.elapsed() < START_PATIENCE,
                "it did not come up; see the logs in {}",
                folder.display()
            );
            if is_cancelled() {
                return Ok(None);
            }
            std::thread::sleep(LOOK_INTERVAL);
        }
        let whole = folder.join("gale.yaml.partial");
        fs::copy(pending, &whole).and_then(|_| fs::rename(whole, &cluster.config))?;
        Ok(Some(cluster))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.config);
        self.daemons[..self.supervisors].iter_mut().for_each(Daemon::ask_to_stop);
    }
}
