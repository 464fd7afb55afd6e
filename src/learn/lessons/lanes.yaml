title: Named waves
terms:
  - term: Named wave
    means: A sync-wave such as "db/2", which is wave 2 of the lane db.
  - term: Lane
    means: >-
      A row of waves that runs beside the other lanes of its phase. Plain waves are in the lane default. Between two
      lanes there is no order, unless one waits for the other.
  - term: sync-wave-depends
    means: >-
      The annotation argocd.argoproj.io/sync-wave-depends names the lanes that must be done before this object's lane
      starts.
  - term: Who knows them
    means: wavedeck does. Argo CD knows only whole numbers, and treats any other wave as 0.
argocd: >-
  It has no lanes. A named wave is wave 0 there, with no warning, and sync-wave-depends is ignored. Use plain waves in
  manifests that Argo CD syncs.
scenes:
  - only: wavedeck
    stage: [open named]
    say: The lane db has two waves. The lane web has one, and waits for db.
    predict:
      question: Which is created last?
      choices: [The Job in db/2, The Deployment in web/1]
      answer: 2
      covered: true
      because: >-
        A number counts only inside its lane. web waits for all of db, so web/1 came after db/2. The ConfigMap, in the
        lane default, waited for neither.
    task: Press {run} and y.
    goal: [order +sts/db +job/schema +deploy/web, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - only: argocd
    stage: [open named]
    say: These manifests have named waves. One ConfigMap is in the plain wave 1.
    predict:
      question: Which does Argo CD create first?
      choices: [The StatefulSet in db/1, The Deployment in web/1, The ConfigMap]
      answer: 2
      covered: true
      because: >-
        All three named waves count as 0, so the kind decided: Deployment, StatefulSet, Job. The ConfigMap in wave 1
        came last.
    task: Press {run} and y.
    goal: [order +deploy/web +sts/db +job/schema +cm/settings, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  named: |
    apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
      annotations: {argocd.argoproj.io/sync-wave: "db/1"}
    spec: {template: {spec: {containers: [{name: main, image: "db:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: schema
      annotations: {argocd.argoproj.io/sync-wave: "db/2"}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "schema:1"}]}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      annotations:
        argocd.argoproj.io/sync-wave: "web/1"
        argocd.argoproj.io/sync-wave-depends: db
    spec: {template: {spec: {containers: [{name: main, image: "web:1"}]}}}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "1"}
