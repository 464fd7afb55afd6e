title: The order of kinds
terms:
  - term: Kind order
    means: >-
      Inside one wave, objects are sent kind by kind, in a fixed order. What is needed comes before what needs it. The
      order in the file does not count.
  - term: The common kinds, first to last
    means: >-
      Namespace, ServiceAccount, Secret, ConfigMap, PersistentVolumeClaim, CustomResourceDefinition, Role, RoleBinding,
      Service, Deployment, StatefulSet, Job, CronJob, Ingress, and then every custom kind, by object name.
  - term: Objects of one kind
    means: They are listed by name and sent together, so either may arrive first.
argocd: It has the same order of kinds. Inside a wave it waits for the health of none of them before it sends the next.
scenes:
  - stage: [open flat]
    say: Nothing here has a wave, so all six objects are in wave 0.
    predict:
      question: Which is created first?
      choices: [The StatefulSet, The ConfigMap, The Secret, The ServiceAccount]
      answer: 4
      covered: true
      because: >-
        The order was ServiceAccount, Secret, ConfigMap, Service, Deployment, StatefulSet. A pod's account and settings
        are there before its workload is.
    task: Press {run}, read the order in the dialog, and press y.
    goal: [order +sa/api +secret/token +cm/settings +svc/api +deploy/api +sts/db, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - stage: [open mixed]
    say: Now the Secret is in wave 1, the Job in wave -1, and the other two have no wave.
    predict:
      question: In which order are they created?
      choices: ["Secret, Service, Deployment, Job", "Job, Service, Deployment, Secret", "Job, Deployment, Service, Secret"]
      answer: 2
      covered: true
      because: The wave comes before the kind. The kind decides only between objects of one wave.
    task: Press {run} and y.
    goal: [order +job/seed +svc/api +deploy/api +secret/token, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  flat: |
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec: {template: {spec: {containers: [{name: main, image: "db:1"}]}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: token}
  mixed: |
    apiVersion: v1
    kind: Secret
    metadata:
      name: token
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: seed
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "seed:1"}]}}}
