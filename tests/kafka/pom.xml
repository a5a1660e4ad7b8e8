<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <!-- A real broker and its command-line tools, for the tests. -->
  <groupId>gale.tests</groupId>
  <artifactId>kafka</artifactId>
  <version>1</version>
  <properties>
    <mdep.outputFile>target/classpath.txt</mdep.outputFile>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.4.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-tools</artifactId>
      <version>4.4.0</version>
    </dependency>
  </dependencies>
</project>
